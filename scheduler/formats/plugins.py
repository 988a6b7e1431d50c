"""OpenPAI's runtime plugins, and `jupyter`, as hooks. Unknown ones are only noted."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from scheduler.core.spec import Hook
from scheduler.formats.builtins import MAX_ENTRIES, READERS, WEB_SERVICES, Builtin, check_keys
from scheduler.formats.fields import ONE_LINE, Field
from scheduler.formats.scripts import Renderer, read_commands
from scheduler.formats.spelling import near_miss, suggestion

PLUGINS_KEY = "com.microsoft.pai.runtimeplugin"
STORAGE_PLUGIN = "teamwise_storage"
HOOK_PLUGINS = ("cmd", *READERS)

_KNOWN = (*HOOK_PLUGINS, STORAGE_PLUGIN)
_EVENTS = {"taskStarts": "preCommands", "taskSucceeds": "postCommands"}


@dataclass(frozen=True, slots=True)
class Plugin:
    """Read once, and then rendered for each role that uses it."""

    name: str
    label: str
    parameters: Field
    failure_policy: str  # empty if the file gives none
    roles: tuple[str, ...] | None  # None: all of them
    on_start: str = ""
    on_success: str = ""


def read_extra_plugins(extras: Field, role_names: Collection[str]) -> list[Plugin]:
    plugins = []
    for entry in extras[PLUGINS_KEY].items(MAX_ENTRIES):
        entry.required().open("plugin", "parameters", "taskroles", "failurePolicy")
        name = entry["plugin"].required().name(ONE_LINE).removeprefix(f"{PLUGINS_KEY}.")
        if name not in _KNOWN and (meant := near_miss(name, _KNOWN)):
            entry["plugin"].refuse(f"Unknown plugin. Did you mean {meant}?")
        roles = entry["taskroles"].items()
        for role in roles:
            if role.text() not in role_names and name in HOOK_PLUGINS:
                role.report(f"The job has no such role.{suggestion(role.text(), role_names)}")
        chosen = tuple(role.text() for role in roles) if entry["taskroles"].is_given else None
        if chosen is None and name in WEB_SERVICES:
            chosen = tuple(role_names)[:1]
        plugins.append(_with_commands(Plugin(name, name, entry["parameters"], _policy(entry), chosen)))
    return plugins


def read_prerequisite_plugin(prerequisite: Field) -> Plugin | None:
    full_name, label = prerequisite["plugin"].text(), prerequisite["name"].text()
    if not full_name:
        return None
    name = full_name.removeprefix(f"{PLUGINS_KEY}.")
    if name == full_name:
        name += f" (in a prerequisite, a plugin's name begins with {PLUGINS_KEY}.)"
    return _with_commands(Plugin(name, label, prerequisite, _policy(prerequisite), roles=None))


def build_hooks(plugins: Iterable[Plugin], renderer: Renderer) -> tuple[tuple[Hook, ...], tuple[Hook, ...]]:
    """The start hooks and the success hooks, each in the order in which they run."""
    start_hooks: list[Hook] = []
    success_hooks = []
    for plugin in plugins:
        ignore_failure = plugin.failure_policy == "ignore"
        for hook in _builtin_hooks(plugin, renderer):
            if hook.builtin != Builtin.GIT and any(each.builtin == hook.builtin for each in start_hooks):
                plugin.parameters.report(f"A role can have the plugin {plugin.name} only once.")
                break
            start_hooks.append(hook)
        if script := renderer.render(plugin.on_start, plugin.parameters).strip():
            start_hooks.append(Hook(plugin.label, script, ignore_failure))
        if script := renderer.render(plugin.on_success, plugin.parameters).strip():
            success_hooks.append(Hook(plugin.label, script, ignore_failure))
    return tuple(start_hooks), tuple(reversed(success_hooks))


def with_service_ports(ports: Mapping[str, int], hooks: Iterable[Hook]) -> dict[str, int]:
    """TensorBoard and Jupyter each listen on the first port of a label with their name."""
    return {**ports, **{h.builtin: 1 for h in hooks if h.builtin in WEB_SERVICES and h.builtin not in ports}}


def _builtin_hooks(plugin: Plugin, renderer: Renderer) -> Iterator[Hook]:
    for step in READERS[plugin.name](plugin.parameters, renderer) if plugin.name in READERS else ():
        lines = [*step.lines, *(["is_needed=1"] if step.is_needed or plugin.failure_policy == "fail" else [])]
        yield Hook(plugin.label, "\n".join(lines), plugin.failure_policy == "ignore", step.builtin.value)


def _policy(plugin: Field) -> str:
    return plugin["failurePolicy"].choice(("fail", "ignore"))


def _with_commands(plugin: Plugin) -> Plugin:
    if plugin.name in READERS:
        check_keys(plugin.name, plugin.parameters)
    if plugin.name != "cmd":
        return plugin
    parameters = plugin.parameters.open("callbacks", *_EVENTS.values())
    commands = {event: read_commands(parameters[key]) for event, key in _EVENTS.items()}
    if parameters["callbacks"].is_given and any(commands.values()):
        parameters["callbacks"].report("Use either callbacks, or preCommands and postCommands.")
    for callback in parameters["callbacks"].items():
        event = callback.required().closed("event", "commands")["event"].required().choice(_EVENTS)
        commands.get(event, []).extend(read_commands(callback["commands"].required()))
    on_start, on_success = ("\n".join(commands[event]) for event in _EVENTS)
    return replace(plugin, on_start=on_start, on_success=on_success)
