"""The folder that all attempts of a job share."""

import os
import stat
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from django.conf import settings
from django.db.models import Q, QuerySet

from scheduler.core.mounts import OUTPUTS_FOLDER
from scheduler.models import Installation, Job, Storage, User
from scheduler.models.prepared import prepared
from scheduler.models.storages import JobOutput
from scheduler.services.many_rows import insert_rows

MAX_LISTED = 1000
_LONGEST_NAME = 200  # a folder's has at most 255 bytes


@dataclass(frozen=True, slots=True)
class Entry:
    name: str
    is_folder: bool
    size: int
    changed_at: datetime


@dataclass(frozen=True, slots=True)
class Output:
    is_lasting: bool
    storage: str = ""
    path: str = ""  # in that storage, or else on the server. Empty until the job has started
    can_browse: bool = False


def settle_outputs(jobs: Sequence[Job]) -> dict[int, JobOutput]:
    """For jobs that are about to start, by id. Only the dispatcher calls this, so names are not raced for."""
    usual = {job.pk: f"{job.owner.username}/{job.name[:_LONGEST_NAME]}" for job in jobs}
    outputs = {row.job_id: row for row in _outputs(usual, [folder.lower() for folder in usual.values()])}
    taken, storage = {row.folder_key for row in outputs.values()}, next(iter(_storages_for_outputs()), None)
    new = []
    for job_id, folder in usual.items():
        if job_id not in outputs:
            # A transfer frees a job's name, and some file systems ignore letter case.
            folder = f"{folder}.{job_id}" if folder.lower() in taken else folder
            taken.add(folder.lower())
            outputs[job_id] = JobOutput(
                job_id=job_id, folder=folder, folder_key=folder.lower(), storage=storage
            )
            new.append(outputs[job_id])
        elif storage and outputs[job_id].storage_id is None:
            outputs[job_id].storage = storage
            outputs[job_id].save(update_fields=["storage"])
    insert_rows(new)
    return outputs


def output_of(job: Job) -> Output:
    if not Installation.objects.current().is_kubernetes:
        folder = local_folder(job)
        return Output(True, "", str(folder or ""), can_browse=bool(folder and folder.is_dir()))
    settled = JobOutput.objects.select_related("storage").filter(job=job).first()
    storage = settled.storage if settled else Storage.objects.filter(holds_outputs=True).first()
    if storage is None:
        return Output(False)
    return Output(True, storage.name, f"{OUTPUTS_FOLDER}/{settled.folder}" if settled else "")


def may_read(user: User, job: Job) -> bool:
    """Unlike logs, files are not masked, so the job's VC does not see them."""
    return job.owner_id == user.pk or user.is_admin


def local_folder(job: Job) -> Path | None:
    """None before its first start, and for pods."""
    output = next(iter(_output_of(job.pk)), None)
    if output is None or Installation.objects.current().is_kubernetes:
        return None
    return local_root() / output.folder


def local_root() -> Path:
    return Path(settings.DATA_DIR) / "tasks" / "outputs"


def list_files(job: Job, path: str = "") -> list[Entry]:
    """Folders first, and at most MAX_LISTED. Raises OSError if there is no such folder."""
    entries = []
    with _opened(job, path, os.O_DIRECTORY) as folder, os.scandir(folder) as found:
        for each in islice(found, MAX_LISTED):
            try:
                status = each.stat(follow_symlinks=False)
                changed_at = datetime.fromtimestamp(status.st_mtime, UTC)
                each.name.encode()
            except (OSError, ValueError, OverflowError):  # gone meanwhile, or nothing that a page can show
                continue
            if (is_folder := stat.S_ISDIR(status.st_mode)) or stat.S_ISREG(status.st_mode):
                entries.append(Entry(each.name, is_folder, 0 if is_folder else status.st_size, changed_at))
    return sorted(entries, key=lambda entry: (not entry.is_folder, entry.name))


def open_file(job: Job, path: str) -> BinaryIO:
    """Raises OSError for anything but a plain file."""
    with _opened(job, path, os.O_NONBLOCK) as file:  # opening a pipe would wait for a writer
        if not stat.S_ISREG(os.fstat(file).st_mode):
            raise FileNotFoundError(path)
        return os.fdopen(os.dup(file), "rb")


@contextmanager
def _opened(job: Job, path: str, flags: int) -> Iterator[int]:
    """Step by step and never through a link, which a task could aim at any of the server's files."""
    root, steps = local_folder(job), [step for step in path.split("/") if step]
    if root is None or ".." in steps or "\0" in path:
        raise FileNotFoundError(path)
    handle = os.open(root, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        for number, step in enumerate(steps, start=1):
            kind = flags if number == len(steps) else os.O_DIRECTORY
            parent, handle = handle, os.open(step, os.O_RDONLY | os.O_NOFOLLOW | kind, dir_fd=handle)
            os.close(parent)
        yield handle
    finally:
        os.close(handle)


@prepared
def _output_of(job_id: int) -> QuerySet[JobOutput]:
    return JobOutput.objects.filter(job=job_id)


@prepared
def _outputs(job_ids: Collection[int], folder_keys: Collection[str]) -> QuerySet[JobOutput]:
    return JobOutput.objects.filter(Q(job__in=job_ids) | Q(folder_key__in=folder_keys))


@prepared
def _storages_for_outputs() -> QuerySet[Storage]:
    return Storage.objects.filter(holds_outputs=True)
