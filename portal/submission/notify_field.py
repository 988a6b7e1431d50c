"""The form's tick for a message when the job ends."""

from portal.submission.added_fields import Tick
from scheduler.formats.yaml_editor import YamlEditor
from scheduler.formats.yaml_nodes import Node, Path

ENDINGS = ("succeeded", "failed", "stopped")


class _Endings(Tick):
    """The file's other choices of news stay as they are."""

    def read(self, root: Node, path: Path) -> bool:
        return all(Tick.read(self, root, (*path, ending)) for ending in ENDINGS)

    def write(self, editor: YamlEditor, path: Path, value: bool) -> None:
        for ending in ENDINGS:
            super().write(editor, (*path, ending), value)


NOTIFY = _Endings(
    "notify",
    ("extras", "jobStatusChangeNotification"),
    "Tell me when it ends",
    "One message with the result, the output folder, GPU-hours and advice on its size. "
    "It replaces the choices in your profile.",
    section="When it ends",
)
