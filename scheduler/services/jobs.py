"""Submitting and stopping jobs."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from datetime import datetime

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from scheduler.core.admission import find_objections
from scheduler.core.sequencing import free_places
from scheduler.core.spec import JobSpec, PriorityClass
from scheduler.formats.durations import format_duration
from scheduler.formats.errors import FormatError, Problem
from scheduler.formats.job import JobFile, parse_job
from scheduler.formats.stored import dump_spec
from scheduler.models import Cluster, Dependency, Installation, Job, User, VirtualCluster
from scheduler.models.accounts import vcs_of_member
from scheduler.models.events import Happening
from scheduler.models.prepared import prepared
from scheduler.services import (
    dependencies,
    device_profiles,
    folder_snapshots,
    lifecycle,
    named_secrets,
    setup,
    shared_gpus,
    targets,
)
from scheduler.services.audit import log_action
from scheduler.services.changes import mark_changed, mark_new, record
from scheduler.services.errors import Conflict, Forbidden, Refused
from scheduler.services.many_rows import create_rows
from scheduler.services.mounts import with_granted_storages
from scheduler.services.notifications import Message, job_path, shared_stop_key, stop_key, tell
from scheduler.services.stores import seal_secrets
from scheduler.services.targets import Target

MAX_STOP_REASON = 500


def may_run_processes(user: User) -> bool:
    if settings.TRUST_USERS or user.is_admin or Cluster.objects.current().is_simulated:
        return True
    return Installation.objects.current().uses_images


def submit(user: User, text: bytes | str, *, cloned_from: Job | None = None) -> Job:
    """Raises FormatError for a bad or impossible job, and Refused for one that this user cannot submit.

    A masked secret takes its value from `cloned_from`, but only if that job is the user's own.
    Of an array, it returns the first job.
    """
    file, spec, vc = admit(user, text, cloned_from)
    awaited, now = dependencies.resolve(user, file), timezone.now()
    names = file.array.names(spec.name) if file.array else [spec.name]
    made = [_new_job(user, file, replace(spec, name=name), vc, now) for name in names]
    at_once = 0 if awaited else free_places(file.array, 0) if file.array else 1
    with transaction.atomic():
        if taken := targets.claim_names(user, {spec.name, *names}):
            raise Conflict(f"You already have a job named {taken}. Choose another name.", "name")
        array = user.arrays.create(name=spec.name, **asdict(file.array)) if file.array else None
        for index, job in enumerate(made):
            job.array, job.array_index, job.is_deferred = array, index, index >= at_once
        create_rows(made)
        for dependency in awaited:
            dependency.job = made[0]
        Dependency.objects.bulk_create(awaited)
        lifecycle.begin(made, now)
        remarks = list(_first_happenings(made[0], file))
        record((replace(remark, job=job) for job in made for remark in remarks), now)
        mark_new([job.pk for job in made])
    return made[0]


def _new_job(user: User, file: JobFile, spec: JobSpec, vc: VirtualCluster, now: datetime) -> Job:
    job = Job(
        owner=user,
        name=spec.name,
        vc=vc,
        config=file.masked_text,
        spec_document=dump_spec(spec),
        sealed_secrets=seal_secrets(file.secrets),
        priority_class=spec.priority_class,
        task_count=spec.task_count,
        role_count=len(spec.roles),
        gpu_count=shared_gpus.gpus_asked(spec),
        max_runtime_seconds=spec.max_runtime_seconds,
        lease_seconds=spec.lease_seconds or vc.lease_seconds,
        submitted_at=now,
    )
    job.spec = spec  # which spares reading it back from the document
    return job


def _first_happenings(job: Job, file: JobFile) -> Iterator[Happening]:
    spec, vc = job.spec, job.vc
    yield Happening(job, "Submitted", f"{job.owner} submitted the job to VC {vc}.")
    if spec.max_runtime_seconds and not file.spec.max_runtime_seconds:
        message = f"It gave no maxRuntime, so it has VC {vc}'s: {format_duration(spec.max_runtime_seconds)}."
        yield Happening(job, "TimeLimit", message)
    for plugin in spec.unapplied_plugins:
        message = f"Roost does not run the plugin {plugin}, so the tasks start without it."
        yield Happening(job, "PluginNotApplied", message, is_warning=True)
    for reference in file.unfilled_references():
        message = f"{reference} names nothing in the job file, so it stays in the script as it is."
        yield Happening(job, "UnfilledReference", message, is_warning=True)
    for character in file.pasted_characters():
        message = f"A command has the character {character}, which a shell takes for a letter."
        yield Happening(job, "PastedCharacter", message, is_warning=True)


def admit(user: User, text: bytes | str, cloned_from: Job | None) -> tuple[JobFile, JobSpec, VirtualCluster]:
    """Every check of a submission but that of its name. The spec is the file's, with the VC's time limit."""
    kept = named_secrets.kept_for_clone(user, cloned_from)
    file = named_secrets.lend(user, device_profiles.copy_into(parse_job(text, kept)))
    file = shared_gpus.keep_from_device_plugins(file)
    vc = _authorise(user, file.spec)
    file = replace(file, spec=with_granted_storages(user, file.spec))
    _check_it_can_run(file, vc, user)
    return (
        file,
        replace(file.spec, max_runtime_seconds=file.spec.max_runtime_seconds or vc.max_runtime_seconds),
        vc,
    )


def stop(user: User, job: Job, reason: str = "") -> Job:
    """Returns the job already stopping or stopped, with no help from the scheduler. Repeats do nothing."""
    stop_all(user, job, reason)
    return Job.objects.select_related("owner", "vc").get(pk=job.pk)


@transaction.atomic
def stop_all(user: User, target: Target, reason: str = "") -> bool:
    """In one step, so that no job of an array takes a stopped one's place. False if none was left."""
    targets.check_may(user, target, "stop it")
    check_stop_reason(reason)
    jobs = [job for job in targets.lock(target) if not (job.is_finished or job.stop_requested_at)]
    if not jobs:
        return False
    now, noun = timezone.now(), targets.noun(target)
    why = f": {reason.strip()}" if reason.strip() else "."
    if jobs[0].owner_id != user.pk:
        log_action(user.username, "job-stop", f"Stopped {noun} {target.key}{why}")
        key = stop_key(target) if isinstance(target, Job) else shared_stop_key(jobs[0])
        subject = f"{user} stopped your {noun} {target.name}"
        tell([jobs[0].owner], Message(key, "stopped", subject, reason.strip(), job_path(target), jobs[0]))
    _request_stops(jobs, f"{user} stopped the {noun}{why}", now)
    return True


def check_stop_reason(reason: str) -> None:
    if len(reason) > MAX_STOP_REASON or "\0" in reason:
        raise Refused(f"The reason must be text of at most {MAX_STOP_REASON} characters.", "reason")


def request_stop(job: Job, message: str, now: datetime) -> None:
    """For a locked job that is neither finished nor stopping."""
    _request_stops([job], message, now)


def _request_stops(jobs: Sequence[Job], message: str, now: datetime) -> None:
    unplaced = lifecycle.unplaced(jobs)
    lifecycle.end_unplaced(unplaced, message, now)
    placed = [job for job in jobs if not job.stop_requested_at]
    for job in placed:
        job.stop_requested_at = now
        job.save(update_fields=["stop_requested_at"])
        record([Happening(job, "StopRequested", message)], now)
        lifecycle.advance(job, now)
    mark_changed([job.pk for job in placed])


def _authorise(user: User, spec: JobSpec) -> VirtualCluster:
    if not may_run_processes(user):
        raise Forbidden(
            "Tasks here run as bare processes with no isolation, so only admins may submit jobs. "
            "An admin who trusts every user can set ROOST_TRUST_USERS=1."
        )
    vc = next(iter(_vcs_named(spec.vc) if user.is_admin else _own_vcs_named(user.pk, spec.vc)), None)
    if vc is None:
        usable = ", ".join(each.name for each in user.usable_vcs()) or "none"
        raise Forbidden(f"You have no VC named {spec.vc}. Your VCs: {usable}.", "defaults.virtualCluster")
    is_limited = spec.priority_class is PriorityClass.PROD and vc.limits_prod and not user.is_admin
    if is_limited and not vc.prod_users.contains(user):
        field = "extras.hivedScheduler.jobPriorityClass"
        raise Forbidden(f"VC {vc} allows the prod class only to chosen members. Use test, or ask.", field)
    return vc


def _check_it_can_run(file: JobFile, vc: VirtualCluster, user: User) -> None:
    objections = find_objections(file.spec, vc.name, user.username, setup.current_setup())
    if vc.max_runtime_seconds and (file.spec.max_runtime_seconds or 0) > vc.max_runtime_seconds:
        longest = format_duration(vc.max_runtime_seconds)
        objections.append(("extras.roost.maxRuntime", f"VC {vc} allows at most {longest}."))
    if file.spec.grace_seconds > vc.max_grace_seconds:
        objections.append(("extras.roost.gracePeriod", f"VC {vc} allows at most {vc.max_grace_seconds}s."))
    if (file.spec.lease_seconds or 0) > vc.max_lease_seconds:
        longest = format_duration(vc.max_lease_seconds)
        objections.append(("extras.roost.lease", f"VC {vc} allows at most {longest} at a time."))
    objections += folder_snapshots.objections(user, file.spec.snapshot)
    if objections:
        raise FormatError([Problem(file.line_of(field), field, message) for field, message in objections])


@prepared
def _vcs_named(name: str) -> QuerySet[VirtualCluster]:
    return VirtualCluster.objects.filter(name=name)


@prepared
def _own_vcs_named(user_id: int, name: str) -> QuerySet[VirtualCluster]:
    return vcs_of_member(user_id).filter(name=name)[:1]
