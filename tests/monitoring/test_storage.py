from datetime import timedelta
from unittest import mock

import pytest
from django.db.models import F, Max, Sum
from django.utils import timezone

from scheduler.models import Reading
from scheduler.services import readings


def totals():
    return Reading.objects.filter(gpu__isnull=False).aggregate(
        held=Sum("seconds"),
        measured=Sum("measured_seconds"),
        busy=Sum(F("utilisation") * F("measured_seconds")),
        highest=Max("peak"),
    )


def test_downsampling_keeps_time_use_peaks_and_what_is_unknown_in_ever_fewer_rows(world, watcher, wait):
    world.run("train")
    for values in [{"utilisation": 10}, {}, {"utilisation": 100}, {"utilisation": 0}] * 15:
        watcher.by_job["train"] = values
        wait(120)
        readings.sweep(watcher)
    before, counts = totals(), [Reading.objects.count()]
    assert before == {"held": 7200, "measured": 5400, "busy": 110 * 1800, "highest": 100}
    for days in (1, 3, 31):
        wait(days * 86400)
        readings.downsample()
        readings.downsample()
        assert totals() == pytest.approx(before)
        counts.append(Reading.objects.count())
    assert counts == sorted(set(counts), reverse=True) and counts[-1] <= 4

    wait(timedelta(days=400).total_seconds())
    readings.downsample()
    assert not Reading.objects.exists()


def test_an_old_sweep_does_not_speak_for_the_present(world, watcher, wait):
    world.run("train")
    readings.sweep(watcher)
    assert readings.latest().get().at == int(timezone.now().timestamp())
    wait(600)
    assert not readings.latest().exists()


def test_each_sweep_merges_one_step_that_is_due(world, watcher, wait):
    world.run("train")
    watcher.run(20)
    wait(7200)
    readings.keep_reading(watcher, mock.Mock(is_set=mock.Mock(side_effect=[False, False, True])))
    assert Reading.objects.filter(step=300, gpu__isnull=False).count() == 2
