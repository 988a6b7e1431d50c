"""Defining storages and granting them. Callers check that the actor is an admin."""

import os
import tempfile
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path, PurePosixPath

from django.conf import settings
from django.db import transaction

from scheduler.core.mounts import StorageKind, storage_variable
from scheduler.executors.local.background import Background
from scheduler.executors.local.open_storage import explain
from scheduler.executors.local.rclone import MountError, Rclone, tool_environment
from scheduler.executors.local.shared_mount import drop_unused_caches
from scheduler.formats.pasted import is_one_line
from scheduler.formats.storage_kinds import (
    OBJECT_STORES,
    SECRET_KEYS,
    Setting,
    find_mistakes,
    settings_by_kind,
)
from scheduler.models import Cluster, Group, Installation, Job, Storage
from scheduler.services.errors import Conflict, Refused
from scheduler.services.mounts import mount_of
from scheduler.services.stores import seal_secrets, unseal_secrets
from scheduler.services.validation import save_checked

_FOLDER_PATIENCE = 10
_DESTINATION_KEYS = ("endpoint", "accountName")


def offered_kinds() -> Mapping[StorageKind, tuple[Setting, ...]]:
    return settings_by_kind(is_kubernetes=Installation.objects.current().is_kubernetes)


def sample_root() -> Path:
    """The one place in the data folder where a storage may lie, and only in a demo."""
    return Path(settings.DATA_DIR).resolve() / "storages"


@transaction.atomic
def save_storage(storage: Storage, data: Mapping[str, str], groups: Iterable[Group]) -> None:
    """`data` is its whole address. If that has no credential, the stored ones stay."""
    Installation.objects.select_for_update().first()  # the checks below compare it with all others
    kinds = offered_kinds()
    if storage.kind not in kinds:
        raise Refused(f"This installation can mount only these types: {', '.join(kinds)}.", "kind")
    values = {key: value.strip() for key, value in data.items() if value.strip()}
    values = _kept_credentials(storage, values) | values
    if mistake := next(find_mistakes(kinds[StorageKind(storage.kind)], values), None):
        raise Refused(f"{mistake[0]}: {mistake[1]}", mistake[0])
    storage.address = {key: value for key, value in values.items() if key not in SECRET_KEYS}
    storage.sealed_secrets = seal_secrets({key: values[key] for key in values.keys() & SECRET_KEYS})
    others = list(Storage.objects.exclude(pk=storage.pk))
    _check_names(storage, others)
    if storage.kind == StorageKind.HOST:
        _check_host_folder(storage, others)
    if storage.holds_outputs:
        _take_over_outputs(storage)
    save_checked(storage)
    storage.groups.set(groups)


def delete_storage(storage: Storage) -> None:
    """Its data stays where it is."""
    if users := jobs_using(storage):
        raise Conflict(f"Job {users[0].key} uses storage {storage}, and is not finished. Stop it first.")
    storage.delete()
    transaction.on_commit(partial(drop_unused_caches, settings.DATA_DIR / "tasks" / "mounts" / storage.name))


def jobs_using(storage: Storage) -> list[Job]:
    unfinished = Job.objects.unfinished().select_related("owner").defer("config", "sealed_secrets")
    mounting = unfinished.filter(spec_document__has_key="storages")
    jobs = {job for job in mounting if any(use.name == storage.name for use in job.spec.storages or ())}
    return sorted(jobs.union(unfinished.filter(output__storage=storage)), key=lambda job: job.pk)


def can_check(storage: Storage) -> bool:
    """The rest are tried only by a job, as mounting them takes a node or root."""
    is_tried_here = storage.kind in (StorageKind.HOST, *OBJECT_STORES)
    return is_tried_here and not Installation.objects.current().is_kubernetes


def check_storage(storage: Storage) -> None:
    """Raises Refused with what a job would be told."""
    if not can_check(storage):
        raise Refused(f"Only a job can try storage {storage}. Submit one that lists its files.")
    mount = mount_of(storage)
    try:
        if mount.kind == StorageKind.HOST:
            Background(lambda: os.scandir(mount.address["path"]).close()).result(_FOLDER_PATIENCE)
            return
        rclone = Rclone(mount, tool_environment())
        rclone.check_version()
        with tempfile.TemporaryDirectory(dir=settings.DATA_DIR) as scratch:
            rclone.check_store(Path(scratch))
    except (MountError, OSError) as error:
        raise Refused(f"Storage {storage} cannot be mounted. {explain(error)}") from None


def _kept_credentials(storage: Storage, values: Mapping[str, str]) -> dict[str, str]:
    if values.keys() & SECRET_KEYS or not storage.sealed_secrets or "claimName" in values:
        return {}
    # Or an admin could have a stored credential sent to a server of their own, and read it there.
    for key in _DESTINATION_KEYS:
        if values.get(key) != storage.address.get(key):
            raise Refused(f"{key}: With another {key}, give the credentials again.", key)
    try:
        return unseal_secrets(storage.sealed_secrets)
    except Refused:
        raise Refused("Its credentials were stored under another secret key. Give them again.") from None


def _check_names(storage: Storage, others: Iterable[Storage]) -> None:
    for field in ("name", "description"):
        if not is_one_line(getattr(storage, field)):
            raise Refused(f"{field}: Write it as one line of text.", field)
    for other in others:
        if other.name == storage.name:
            raise Conflict(f"There is already a storage named {other}.", "name")
        if (variable := storage_variable(other.name)) == storage_variable(storage.name):
            raise Conflict(f"Storage {other} has the variable {variable} too. Choose another name.", "name")


def _check_host_folder(storage: Storage, others: Iterable[Storage]) -> None:
    is_here = not Installation.objects.current().is_kubernetes

    def root(each: Storage) -> PurePosixPath:
        return PurePosixPath(os.path.realpath(each.address["path"]) if is_here else each.address["path"])

    def can_redirect(outer: Storage, inner: Storage) -> bool:
        """A task that may write above another storage's folder could put a link to anywhere in its place."""
        if root(inner) == root(outer):
            return outer.is_shared and not outer.is_read_only and not inner.is_shared
        paths = (root(inner), PurePosixPath(inner.address["path"]))
        return not outer.is_read_only and any(path.is_relative_to(root(outer)) for path in paths)

    own_data = settings.DATA_DIR.resolve()
    is_sample = Cluster.objects.current().is_simulated and root(storage).is_relative_to(sample_root())
    if (
        is_here
        and not is_sample
        and (own_data.is_relative_to(root(storage)) or root(storage).is_relative_to(own_data))
    ):
        raise Refused(f"path: It would show jobs Roost's own data, which is in {own_data}.", "path")
    for other in (each for each in others if each.kind == StorageKind.HOST):
        for outer, inner in ((storage, other), (other, storage)):
            if can_redirect(outer, inner):
                reason = f"Jobs that write to {outer} could make {inner} lead to any folder of the node."
                raise Refused(f"path: {reason} Keep their folders apart, or make {outer} read-only.", "path")


def _take_over_outputs(storage: Storage) -> None:
    if not Installation.objects.current().is_kubernetes:
        raise Refused("On one machine, output folders are in Roost's data folder.", "holds_outputs")
    if storage.is_read_only:
        raise Refused("A storage that holds output folders cannot be read-only.", "holds_outputs")
    Storage.objects.exclude(pk=storage.pk).update(holds_outputs=False)
