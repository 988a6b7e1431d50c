from dataclasses import replace
from datetime import timedelta

import pytest
from django.utils import timezone

from scheduler.core.spec import JobNews
from scheduler.formats.job import parse_job
from scheduler.monitoring.sizing import Seen, advice_for
from scheduler.services import notifications
from scheduler.services.job_report import report_on
from tests.support.job_files import job_file
from tests.support.made_readings import store_readings

ROLE = replace(parse_job(job_file("any")).spec.roles[0], gpus=2, cpus=8, memory_mib=16_384)


@pytest.mark.parametrize(
    ("changes", "seen", "advice"),
    [
        ({}, Seen(), ""),
        ({}, Seen([90, 80], memory_mib=9000), ""),
        ({}, Seen([0, 1], idle_gpus=2), "No GPU did any work."),
        ({}, Seen([95, 0], idle_gpus=1), "50% of the GPUs did no work."),
        ({}, Seen([20, 30], busy_cpus=7.8), "GPU use was only 25%. All CPUs were busy"),
        ({}, Seen([20, 30], busy_cpus=1), "GPU use was only 25%. Fewer GPUs"),
        ({"gpus": 1, "gpu_share": 250}, Seen([5]), ""),
        ({"gpus": 0}, Seen(busy_cpus=1.2), "A task kept 1.2 of its 8 CPUs busy. Ask for 2 CPUs."),
        ({}, Seen(memory_mib=2500), "Try 4,096 MiB."),
        ({}, Seen(memory_mib=16_000), "Ask for more."),
    ],
)
def test_advice_follows_from_what_was_read(changes, seen, advice):
    given = " ".join(advice_for(replace(ROLE, **changes), seen))
    assert advice in given and bool(advice) == bool(given)


def hold_for(job, hours):
    job.task_attempts.filter(ended_at=None).update(placed_at=timezone.now() - timedelta(hours=hours))


def test_the_message_at_the_end_has_the_output_the_hours_and_the_advice(world):
    notifications.subscribe(world.alice, [JobNews.SUCCEEDED], by_mail=False, webhook=None)
    job = world.run("train", gpus=8, instances=2)
    hold_for(job, 1)
    urgent = world.run("urgent", priority="prod", user=world.bob)
    world.end(job, 143)
    world.end(urgent)
    hold_for(job, 2)
    store_readings(job, [30], ages=range(0, 120, 15))
    world.end(job)
    output, hours, sizing = world.alice.notifications.get().body.splitlines()[-3:]
    assert output.startswith("Output: ") and output.endswith("/alice/train, on the server")
    assert hours == "GPU-hours: 48, of which 16 in preempted attempts, at 30% mean use"
    assert sizing.startswith("Sizing: GPU use was only 30%.")


def test_an_array_is_reported_as_a_whole_and_missing_readings_are_not_idleness(world):
    first = world.run("sweep", roost={"array": {"count": 2}})
    for job in first.array.jobs.all():
        hold_for(job, 3)
        world.end(job)
    report = report_on(first, of_array=True)
    assert (report.hours_text, report.advice) == ("6", ["There are too few readings to judge its size."])
    assert report.output.startswith("A folder for each job under ")
