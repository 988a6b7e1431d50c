"""Edits a job file's list of plugins, for the form and the command line. Other entries stay as they are."""

from scheduler.formats.plugins import PLUGINS_KEY
from scheduler.formats.yaml_editor import YamlEditor
from scheduler.formats.yaml_nodes import List, Node, children, find, text_at
from scheduler.formats.yaml_writer import Value

PLUGINS = ("extras", PLUGINS_KEY)


def plugin_positions(root: Node, name: str) -> list[str | int]:
    names = (name, f"{PLUGINS_KEY}.{name}")
    return [at for at, entry in children(find(root, *PLUGINS)) if text_at(entry, "plugin") in names]


def add_plugin(editor: YamlEditor, name: str, **parameters: Value) -> None:
    """Unless the file lists it already."""
    if plugin_positions(editor.root, name):
        return
    entry: dict[str, Value] = {"plugin": name, **({"parameters": parameters} if parameters else {})}
    if isinstance(listed := find(editor.root, *PLUGINS), List):
        editor.insert(PLUGINS, len(listed.items), [entry])
    else:
        editor.set(PLUGINS, [entry])


def remove_plugin(editor: YamlEditor, name: str) -> None:
    for position in reversed(plugin_positions(editor.root, name)):
        editor.delete((*PLUGINS, position))
