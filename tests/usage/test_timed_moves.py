from datetime import timedelta

import pytest
from django.utils import timezone

from scheduler.core.effects import Outcome
from scheduler.models import AuditEntry, Notification, TimedMove
from scheduler.services import timed_moves
from scheduler.services.errors import Refused
from scheduler.services.quota_moves import QuotaMove, move_quota
from scheduler.tasks import revert_moves
from tests.admin.reviews import consent, outcomes
from tests.usage.test_quota_advice import DAY, MOVE, v100_nodes

PAGE = "/admin/vcs/move/"
THERE = QuotaMove(**MOVE)
BACK = QuotaMove("vision", "default", "V100-NODE", 1)


def move_for(world, days, move=THERE):
    return timed_moves.move_until(world.admin, move, timezone.now() + timedelta(days=days))


def test_a_move_is_previewed_reverts_at_its_time_and_is_audited(world, wait, as_admin):
    world.run("running", gpus=8, vc="vision", sku="V100", user=world.carol)
    queued = world.run("queued", gpus=8, vc="vision", sku="V100", user=world.carol)
    past = as_admin.post(PAGE, {**MOVE, "ends_at": "2020-01-01T00:00"})
    assert "in the future" in past.context["form"].errors["ends_at"][0]
    values = {**MOVE, "ends_at": f"{timezone.now() + timedelta(days=2):%Y-%m-%dT%H:%M}"}
    preview = as_admin.post(PAGE, values)
    assert outcomes(preview) == {"queued": Outcome.STARTS}
    assert "This reverts at" in preview.text
    assert "due back" in as_admin.post(PAGE, values | consent(preview), follow=True).text
    world.tick()
    wait(DAY)
    revert_moves()
    assert v100_nodes() == [1, 2]
    wait(DAY)
    revert_moves()
    revert_moves()
    world.tick()
    assert (v100_nodes(), world.state(queued)) == ([2, 1], "RUNNING")
    moved, reverted = AuditEntry.objects.order_by("pk")
    assert (", until " in moved.summary, reverted.actor, reverted.action) == (True, "Roost", "quota-revert")


def test_cells_that_were_returned_by_hand_are_not_taken_twice_and_admins_are_told_once(world, wait, as_admin):
    timed = move_for(world, 1)
    move_quota(BACK)
    wait(DAY)
    revert_moves()
    revert_moves()
    assert (v100_nodes(), AuditEntry.objects.count()) == ([2, 1], 1)
    assert "lowered since the move" in Notification.objects.get(user=world.admin).body
    assert "Overdue" in as_admin.get("/admin/attention/").text
    as_admin.post(f"{PAGE}{timed.pk}/keep/")
    assert (v100_nodes(), TimedMove.objects.count()) == ([2, 1], 0)


def test_moves_that_overlap_all_revert_even_if_one_must_wait_for_another(world, wait):
    move_for(world, 1)
    move_for(world, 2)
    move_for(world, 3, QuotaMove("vision", "default", "V100-NODE", 3))
    wait(2 * DAY)
    revert_moves()
    assert (v100_nodes(), TimedMove.objects.exclude(problem="").count()) == ([3, 0], 2)
    wait(DAY)
    revert_moves()
    assert (v100_nodes(), TimedMove.objects.count()) == ([2, 1], 0)


def test_an_early_revert_is_previewed_and_happens_once(world, as_admin):
    timed = move_for(world, 1)
    preview = as_admin.get(f"{PAGE}{timed.pk}/revert/", {"confirm": "yes"})
    assert v100_nodes() == [1, 2]
    as_admin.post(f"{PAGE}{timed.pk}/revert/", consent(preview))
    with pytest.raises(Refused, match="already"):
        timed_moves.revert(timed)
    assert v100_nodes() == [2, 1]
