"""The sample demo's storages, as folders in its data folder."""

from scheduler.models import Group, Storage
from scheduler.services import storages

_SQUARES = "x,y\n" + "".join(f"{x},{x * x}\n" for x in range(100))


def add_storages() -> None:
    samples = (
        Storage(name="datasets", description="Sample data: squares.csv", is_read_only=True),
        Storage(name="home", description="A folder of your own, for all your jobs", is_shared=False),
    )
    for storage in samples:
        (folder := storages.sample_root() / storage.name).mkdir(parents=True, exist_ok=True)
        storages.save_storage(storage, {"path": str(folder)}, Group.objects.all())
    (storages.sample_root() / "datasets" / "squares.csv").write_text(_SQUARES)
