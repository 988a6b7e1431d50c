"""The submission form's ticks for SSH, TensorBoard and Jupyter."""

from dataclasses import dataclass, field

from portal.connect.plugin_list import PLUGINS, add_plugin, plugin_positions, remove_plugin
from portal.submission.added_fields import Tick
from scheduler.formats.yaml_editor import YamlEditor
from scheduler.formats.yaml_nodes import Node, Path
from scheduler.formats.yaml_writer import Bare, Value


@dataclass(frozen=True, kw_only=True)
class PluginTick(Tick):
    """On if the list has an entry for the plugin of this name."""

    parameters: dict[str, Value] = field(default_factory=dict, hash=False)

    def read(self, root: Node, path: Path) -> bool:
        return bool(plugin_positions(root, self.name))

    def write(self, editor: YamlEditor, path: Path, value: bool) -> None:
        if value:
            add_plugin(editor, self.name, **self.parameters)
        else:
            remove_plugin(editor, self.name)


def _tick(name: str, label: str, help_text: str, **parameters: Value) -> PluginTick:
    # No problem has this path, so one in another plugin's entry is not shown at this tick.
    return PluginTick(name, (*PLUGINS, name), label, help_text, section="Connect", parameters=parameters)


FIELDS = [
    _tick("ssh", "SSH", "For your profile's keys, and between tasks. Needs OpenSSH.", jobssh=Bare("true")),
    _tick("tensorboard", "TensorBoard", "Shows what the job writes to $ROOST_OUTPUT_DIR. Needs TensorBoard."),
    _tick("jupyter", "Jupyter", "Lasts as long as the command, such as sleep infinity. Needs JupyterLab."),
]
