"""A job's task roles, with their defaults resolved and their scripts built."""

from scheduler.core.spec import RegistryLogin, RoleSpec
from scheduler.formats.builtins import MAX_ENTRIES
from scheduler.formats.errors import refusal
from scheduler.formats.fields import IDENTIFIER, MAX_INT, Field
from scheduler.formats.masking import Masked
from scheduler.formats.plugins import (
    Plugin,
    build_hooks,
    read_extra_plugins,
    read_prerequisite_plugin,
    with_service_ports,
)
from scheduler.formats.prerequisites import Prerequisites, check_protocol_version
from scheduler.formats.scripts import Renderer, ScriptBudget, read_commands
from scheduler.formats.spelling import suggestion

MAX_ROLES = 64
MAX_TASKS = 2_000
MAX_PORTS = 100

_ROLE_KEYS = (
    "instances",
    "completion",
    "taskRetryCount",
    "dockerImage",
    "data",
    "script",
    "output",
    "prerequisites",
    "resourcePerInstance",
    "extraContainerOptions",
    "commands",
    "protocolVersion",
)


class RoleReader:
    def __init__(self, job: Field, masked: Masked, is_gang: bool) -> None:
        self._job, self._masked, self._is_gang = job, masked, is_gang
        self._section = job["taskRoles"].required().non_empty()
        self._roles = self._section.entries(IDENTIFIER)
        if len(self._roles) > MAX_ROLES:
            raise refusal(f"A job can have at most {MAX_ROLES} roles.", self._section.line, "taskRoles")
        self._prerequisites = Prerequisites(job["prerequisites"])
        self._deployment = self._select_deployment()
        self._budget = ScriptBudget()
        self._extra_plugins = read_extra_plugins(job["extras"], self._roles)
        self._prerequisite_plugins: dict[str, Plugin | None] = {}  # by field, once a role lists it

    @property
    def plugins(self) -> list[Plugin]:
        """All that the roles read so far ask for."""
        return [*filter(None, self._prerequisite_plugins.values()), *self._extra_plugins]

    def read(self) -> list[RoleSpec]:
        roles = [self._read_role(name, role.required()) for name, role in self._roles.items()]
        if (tasks := sum(role.instances for role in roles)) > MAX_TASKS:
            self._section.report(f"The roles have {tasks:,} tasks. A job can have at most {MAX_TASKS:,}.")
        totals = {
            "gpu": sum(role.instances * role.gpus for role in roles) * 1000,
            "cpu": sum(role.instances * role.cpus for role in roles) * 1000,
            "memoryMB": sum(role.instances * role.memory_mib for role in roles),
        }
        # GPUs and CPUs are accounted in thousandths, and those must fit a 32-bit column too.
        for key, total in totals.items():
            if total > MAX_INT:
                limit = MAX_INT if key == "memoryMB" else MAX_INT // 1000
                self._section.report(f"The sum of {key} over all tasks must be at most {limit:,}.")
        return roles

    def _select_deployment(self) -> Field:
        """The chosen deployment's roles, after checking all deployments."""
        by_name: dict[str, Field] = {}
        for deployment in self._job["deployments"].non_empty().items():
            name = deployment.required().closed("name", "taskRoles")["name"].required().name()
            if name in by_name:
                deployment["name"].report("Another deployment has this name.")
            by_name[name] = deployment["taskRoles"].required().open(*self._roles)
            for role in by_name[name].entries(IDENTIFIER).values():
                role.closed("preCommands", "postCommands")
                read_commands(role["preCommands"])
                read_commands(role["postCommands"])
        chosen = self._job["defaults"]["deployment"]
        if (name := chosen.text()) and name not in by_name:
            chosen.report(f"The job has no deployment with this name.{suggestion(name, by_name)}")
        return by_name.get(name) or Field(None, chosen.log)

    def _read_role(self, name: str, role: Field) -> RoleSpec:
        role.closed(*_ROLE_KEYS)
        check_protocol_version(role["protocolVersion"])
        resources = role["resourcePerInstance"].required().closed("cpu", "memoryMB", "gpu", "ports")
        completion = role["completion"].closed("minFailedInstances", "minSucceededInstances")
        options = role["extraContainerOptions"].open("shmMB", "infiniband")
        instances = role["instances"].integer(1, minimum=1, maximum=MAX_TASKS)
        retry_limit = role["taskRetryCount"].integer(0, minimum=-MAX_INT)
        image = self._prerequisites.select("dockerimage", role["dockerImage"].required())

        renderer = self._renderer(role)
        plugins = self._listed_plugins(role["prerequisites"])
        plugins += [plugin for plugin in self._extra_plugins if plugin.roles is None or name in plugin.roles]
        start_hooks, success_hooks = build_hooks(plugins, renderer)
        commands = [
            *read_commands(self._deployment[name]["preCommands"]),
            *read_commands(role["commands"].required()),
            *read_commands(self._deployment[name]["postCommands"]),
        ]
        return RoleSpec(
            name=name,
            script=renderer.render("\n".join(commands), role["commands"]).strip(),
            image=image["uri"].text() if image else "",
            gpus=resources["gpu"].required().integer(0),
            cpus=resources["cpu"].required().integer(0),
            memory_mib=resources["memoryMB"].required().mebibytes(),
            instances=instances,
            shm_mib=options["shmMB"].mebibytes() or None,
            infiniband=options["infiniband"].flag(False),
            registry_login=_read_login(image["auth"], renderer) if image else None,
            ports=with_service_ports(_read_ports(resources["ports"]), start_hooks),
            min_failed=completion["minFailedInstances"].integer(0, minimum=-1) or 1,
            min_succeeded=completion["minSucceededInstances"].integer(0, minimum=-1) or instances,
            retry_limit=0 if self._is_gang or retry_limit < -2 else retry_limit,
            start_hooks=start_hooks,
            success_hooks=success_hooks,
        )

    def _listed_plugins(self, names: Field) -> list[Plugin]:
        listed = [
            found for name in names.items(MAX_ENTRIES) for found in self._prerequisites.select_any(name)
        ]
        for prerequisite in listed:
            if prerequisite.path not in self._prerequisite_plugins:
                self._prerequisite_plugins[prerequisite.path] = read_prerequisite_plugin(prerequisite)
        return [plugin for each in listed if (plugin := self._prerequisite_plugins[each.path])]

    def _renderer(self, role: Field) -> Renderer:
        roots = {"parameters": self._job["parameters"].node}
        for kind in ("data", "script", "output"):
            if selected := self._prerequisites.select(kind, role[kind]):
                roots[kind] = selected.node
        return Renderer(roots, self._masked, self._budget)


def _read_login(auth: Field, renderer: Renderer) -> RegistryLogin | None:
    fields = [auth[key] for key in ("username", "password", "registryuri")]
    if not fields[1].text():
        return None
    return RegistryLogin(*(renderer.render(each.text(), each).strip() for each in fields))


def _read_ports(ports: Field) -> dict[str, int]:
    counts = {"ssh": 1, "http": 1}
    for label, entry in ports.entries(IDENTIFIER).items():
        count = entry.required().integer(0)
        if count > MAX_PORTS:
            entry.report(f"This is how many ports to open, not a port number. The limit is {MAX_PORTS}.")
        elif count:
            counts[label] = count
    if sum(counts.values()) > MAX_PORTS:
        ports.report(f"A task can have at most {MAX_PORTS} ports, counting ssh and http.")
    return counts
