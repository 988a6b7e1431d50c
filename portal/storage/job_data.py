"""What a job mounts, for its page and the API."""

from dataclasses import dataclass

from scheduler.core.mounts import StorageUse, storage_variable
from scheduler.models import Job, Storage


@dataclass(frozen=True, slots=True)
class Mounted:
    use: StorageUse
    storage: Storage | None  # None once it is deleted

    @property
    def variable(self) -> str:
        return storage_variable(self.use.name)


def mounted(job: Job) -> list[Mounted]:
    uses = job.spec.storages or ()
    known = Storage.objects.in_bulk([use.name for use in uses], field_name="name")
    return [Mounted(use, known.get(use.name)) for use in uses]
