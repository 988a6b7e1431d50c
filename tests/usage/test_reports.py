from datetime import date, timedelta

import pytest
from django.utils import timezone
from pytest import approx

from scheduler.core.hardware import Quota
from scheduler.models import Reading, VirtualCluster
from scheduler.services import ownership, readings, series, setup
from scheduler.services.errors import Refused
from scheduler.services.quota_moves import QuotaMove, move_quota
from scheduler.services.reports import Report, note_quotas

HOUR, DAY = 3600, timedelta(days=1)


def by_day(report, figure):
    found = report.by(lambda part: part.day)
    return [getattr(found[day], figure) for day in report.days if day in found]


def test_a_job_is_split_at_midnight_and_its_start_counts_once(world, wait, today):
    job = world.run("pair", gpus=2, instances=2)
    wait(5 * HOUR)
    world.end(job)
    wait(HOUR)
    report = Report(today, today + 2 * DAY, ["default"])
    assert by_day(report, "allocated") == approx([8, 12])
    assert by_day(report, "owned") == approx([2 * 16, 4 * 16])  # until now, not until the day's end
    assert by_day(report, "waits") == [[0], []]
    second = Report(today + DAY, today + DAY).total()
    assert (second.allocated, second.waits) == (approx(12), [])
    assert Report(today, today).total().allocated == approx(8)
    assert Report(today + 2 * DAY, today + 3 * DAY).slices == Report(today - DAY, today - DAY).slices == {}


def test_a_borrower_that_is_promoted_in_place_counts_as_each_for_its_time(world, wait, today):
    first = world.run("first", gpus=8, instances=2, sku="V100")
    extra = world.run("extra", gpus=8, sku="V100", user=world.bob, roost={"borrow": True})
    wait(HOUR)
    world.end(first)
    wait(3 * HOUR)
    task = extra.task_attempts.get()
    assert len(task.cell_changes) == 1 and not task.is_borrowed
    bob = Report(today, today + DAY).by(lambda part: part.user)["bob"]
    assert (bob.borrowed, bob.allocated, bob.lost) == approx((8, 24, 0))
    assert Report(today, today).by(lambda part: part.user)["bob"].allocated == approx(8)


def test_preempted_time_is_lost_and_the_winner_waited_for_the_exit(world, wait, today):
    victim = world.run("victim", gpus=4, vc="vision", sku="T4", user=world.carol, priority="oppo")
    wait(HOUR / 2)
    world.run("owner", gpus=4, vc="vision", sku="T4", user=world.admin)
    wait(90)
    world.end(victim, 143)
    wait(1)
    users = Report(today, today).by(lambda part: part.user)
    assert users["carol"].lost == users["carol"].borrowed == approx(4 * (0.5 + 90 / HOUR))
    assert (users["admin"].waits, users["admin"].lost) == ([90], 0)


def test_unmet_demand_is_split_at_midnight_and_counts_a_job_that_still_waits(world, wait, today):
    first = world.run("first", gpus=8, vc="vision", sku="V100", user=world.carol)
    world.run("second", gpus=8, vc="vision", sku="V100", user=world.carol)
    world.run("third", gpus=2, instances=2, vc="vision", sku="V100", user=world.admin)
    world.run("hopeful", gpus=8, instances=3, vc="vision", sku="V100", user=world.carol, priority="oppo")
    wait(3 * HOUR)
    world.end(first)
    wait(HOUR)
    report = Report(today, today + DAY)
    assert Report(today, today).total().unmet == approx(2 * 12)
    unmet = {user: totals.unmet for user, totals in report.by(lambda part: part.user).items() if user}
    assert unmet == approx({"carol": 3 * 8, "admin": 4 * 4})
    assert Report(today, today + DAY, ["default"]).total().unmet == 0


def test_owned_follows_quota_changes_and_outlasts_the_vc(world, wait, today):
    setup.save_vc(VirtualCluster(name="guests"), Quota())
    wait(HOUR)
    move_quota(QuotaMove("default", "guests", "V100-NODE", 1))
    for _ in range(2):
        note_quotas()
    wait(HOUR / 2)
    setup.delete_vc(VirtualCluster.objects.get(name="guests"))
    note_quotas()
    wait(HOUR)
    owned = {key: each.owned for key, each in Report(today, today).by(lambda p: (p.vc, p.sku)).items()}
    assert owned == approx(
        {("default", "V100"): 16 + 8, ("guests", "V100"): 4, ("vision", "V100"): 16, ("vision", "T4"): 8}
    )


def test_use_is_of_the_measured_time_only_and_survives_downsampling(world, wait, today, watcher):
    half, blind = world.run("half", gpus=2), world.run("blind", user=world.bob)
    watcher.by_job = {"half": {"utilisation": 50}, "blind": {}}
    wait(110 * 60)  # nothing reads the GPUs meanwhile
    watcher.run(20)
    for job in (half, blind):
        world.end(job)

    def figures():
        report = Report(today, today + DAY, ["default"])
        users = report.by(lambda part: part.user)
        assert (users["bob"].used, users["bob"].measured) == (None, 0)
        return [users["alice"].used, users["alice"].measured_part, *by_day(report, "measured")]

    fresh = figures()
    assert fresh == approx([2 * 20 / 60 / 2, 20 / 130, 2 * 8 / 60, 2 * 12 / 60])
    for days, step in ((1, 300), (3, HOUR), (40, 24 * HOUR)):
        wait(days * 24 * HOUR)
        readings.downsample()
        assert set(Reading.objects.values_list("step", flat=True)) == {step}
        assert figures() == approx(fresh)


def test_a_transferred_jobs_past_use_goes_with_it(world, wait, today, watcher):
    job = world.run("given", gpus=2)
    watcher.by_job = {"given": {"utilisation": 33.3}}
    watcher.run(10)
    wait(2 * HOUR)
    readings.downsample()
    watcher.run(10)

    def use():
        axis = series.Axis.over(timezone.now() - DAY)
        drawn = [series.activity(axis, owner=user) for user in (world.alice, world.bob)]
        users = Report(today, today + DAY).by(lambda part: part.user)
        busy = {name: each.used for name, each in users.items() if name}
        return busy, [sum(filter(None, [*each.allocated, *each.unknown])) for each in drawn]

    busy, (drawn, nothing) = use()
    assert busy == approx({"alice": 2 * 0.333 * 20 / 60}) and drawn > nothing == 0
    ownership.transfer(world.admin, job, world.bob)
    assert use() == (approx({"bob": busy["alice"]}), [0, approx(drawn)])
    wait(3 * 24 * HOUR)
    readings.downsample()
    assert Report(today, today + DAY).by(lambda part: part.user).keys() == {"", "bob"}


@pytest.mark.parametrize(
    ("first", "last", "cause"),
    [
        (date(2030, 1, 2), date(2030, 1, 1), "before the first"),
        (date(2030, 1, 1), date(2031, 1, 2), "at most 366 days"),
        (date.max, date.max, "a year from"),
        (date.min, date.min, "a year from"),
    ],
)
def test_a_bad_range_is_refused(first, last, cause):
    with pytest.raises(Refused, match=cause):
        Report(first, last)
