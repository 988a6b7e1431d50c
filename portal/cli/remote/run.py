"""`roost run`: a command and the working directory, as a job."""

import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from portal.cli.remote import sizing
from portal.cli.remote.base import Failure, complete_sku
from portal.cli.remote.job_options import ROOST, assignments, changes, job_options, services_option
from portal.cli.remote.sending import SendingCommand, send
from portal.cli.remote.ssh_keys import require_a_key
from portal.defaults import DEFAULT_IMAGE
from portal.job_names import fresh_name
from roost import Client
from scheduler.formats.quantities import parse_size_mib
from scheduler.formats.references import spell
from scheduler.formats.spelling import suggestion
from scheduler.formats.yaml_nodes import Path as Place
from scheduler.formats.yaml_writer import Bare, Value, members

_ROLE = "main"
_VARIABLE = re.compile("[A-Za-z_][A-Za-z0-9_]*")
# By the end of the field that a refusal names.
_FLAGS = {
    "resourcePerInstance": "--gpus, --cpus, --memory",
    "gpu": "--gpus",
    "gpuFraction": "--gpus",
    "cpu": "--cpus",
    "memoryMB": "--memory",
    "skuType": "--sku",
    "instances": "--tasks",
    "uri": "--image",
    "deviceProfile": "--device-profile",
    "maxRuntime": "--max-runtime",
    "lease": "--lease",
    "gracePeriod": "--grace-period",
    "count": "--array",
    "after": "--after",
    "storages": "--storage",
}


def _memory(ctx: click.Context, parameter: click.Parameter, text: str | None) -> int | None:
    try:
        return None if text is None else parse_size_mib(text)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


def _gpus(ctx: click.Context, parameter: click.Parameter, count: float | None) -> float | None:
    if count is not None and not (0 < count < 1 or (count >= 0 and count.is_integer())):
        raise click.BadParameter("Give a whole number, or a fraction below 1 to share a GPU.")
    return count


@click.command(cls=SendingCommand, context_settings={"allow_interspersed_args": False})
@click.argument("command", nargs=-1, required=True)
@click.option(
    "-g",
    "--gpus",
    "--gpu-fraction",
    type=float,
    callback=_gpus,
    metavar="N",
    help="For each task. 0.25 shares one.",
)
@click.option("--sku", shell_complete=complete_sku, help="The kind of GPU.  [default: any in the VC]")
@click.option(
    "--cpus", type=click.IntRange(0), metavar="N", help="For each task.  [default: its GPUs' share]"
)
@click.option("--memory", callback=_memory, metavar="SIZE", help="Such as 16Gi.  [default: its GPUs' share]")
@click.option("--device-profile", metavar="NAME", help="Devices that an admin has defined.")
@click.option("--tasks", type=click.IntRange(1), default=1, metavar="N", help="Copies that start together.")
@click.option(
    "-i", "--image", default=DEFAULT_IMAGE, show_default=True, envvar="ROOST_IMAGE", show_envvar=True
)
@click.option(
    "-e", "--env", metavar="NAME=VALUE", multiple=True, callback=assignments, help="A variable. Repeatable."
)
@click.option(
    "-s",
    "--secret",
    "secrets",
    metavar="[VAR=]NAME",
    multiple=True,
    help="A stored secret, as a variable. Repeatable.",
)
@services_option
@click.option("--snapshot/--no-snapshot", default=True, help="Send this folder along.  [default: snapshot]")
@click.option("--print", "only_print", is_flag=True, help="Print the job file, and submit nothing.")
@job_options
def run(command: tuple[str, ...], snapshot: bool, only_print: bool, **options: Any) -> None:
    """Run COMMAND in a frozen copy of this folder, less what .gitignore and .roostignore name.

    A single quoted argument is a shell script, in which the task's variables work.

    \b
    roost run --gpus 2 -- python train.py --lr 3e-4
    roost run --gpus 1 --array 40 --max-running 6 -- 'python train.py --seed $ROOST_ARRAY_INDEX'
    """
    if options["max_running"] and not options["array"]:
        raise click.UsageError("--max-running needs --array.")
    client = Client()
    if "ssh" in options["services"] and not only_print:
        require_a_key(client, "--with ssh")
    script = command[0] if len(command) == 1 else shlex.join(command)
    commands = [*_exports(client, options["env"], options["secrets"]), script]
    options["vc"] = options["vc"] or sizing.usual_vc(
        client, options["gpus"] or 0, options["sku"], options["device_profile"]
    )
    options["name"] = options["name"] or fresh_name(_subject(command))
    text = members(_document(client, commands, options), 0) + "\n"
    if only_print:
        click.echo(text, nl=False)
    else:
        send(client, text, options, folder=Path() if snapshot else None, place_of=_place_of)


def _document(client: Client, commands: Sequence[Value], options: Mapping[str, Any]) -> dict[str, Value]:
    gpus = options["gpus"] or 0
    cpus, memory_mib = sizing.share_of(client, options["vc"], gpus, options["sku"], options["cpus"])
    amounts = {
        "gpu": 1 if 0 < gpus < 1 else int(gpus),
        "cpu": cpus,
        "memoryMB": options["memory"] or memory_mib,
    }
    role: dict[str, Value] = {
        "instances": Bare(options["tasks"]),
        "dockerImage": "image",
        "resourcePerInstance": {name: Bare(amount) for name, amount in amounts.items()},
        "commands": list(commands),
    }
    document: dict[str, Any] = {
        "protocolVersion": Bare(2),
        "name": None,
        "type": "job",
        "prerequisites": [{"name": "image", "type": "dockerimage", "uri": options["image"]}],
        "taskRoles": {_ROLE: role},
    }
    plugins: list[Value] = [{"plugin": name} for name in dict.fromkeys(options["services"])]
    own: dict[Place, Value] = {
        ("extras", "com.microsoft.pai.runtimeplugin"): plugins or None,
        ("extras", "hivedScheduler", "taskRoles", _ROLE, "skuType"): options["sku"],
        (*ROOST, "taskRoles", _ROLE, "gpuFraction"): Bare(gpus) if 0 < gpus < 1 else None,
        (*ROOST, "taskRoles", _ROLE, "deviceProfile"): options["device_profile"],
    }
    for (*above, key), value in [*changes(options), *own.items()]:
        if value is not None:
            parent = document
            for step in above:
                parent = parent.setdefault(str(step), {})
            parent[str(key)] = value
    return document


def _exports(client: Client, values: Mapping[str, str], secrets: Sequence[str]) -> list[str]:
    named = {each.partition("=")[0]: each.rpartition("=")[2] for each in secrets}
    for variable in (*values, *named):
        if not _VARIABLE.fullmatch(variable):
            raise click.UsageError(f"{variable!r} cannot name a variable. Use letters, digits and _.")
    lines = [f"export {variable}={shlex.quote(value)}" for variable, value in values.items()]
    stored = [each["name"] for each in client.call("GET", "/secrets")] if named else []
    for variable, name in named.items():
        if name not in stored:
            advice = suggestion(name, stored) or f" Store it with `roost secret set {name}`."
            raise Failure(f"You have no secret named {name}.{advice}")
        # A value is filled in as it is. Only a here-document takes any, whatever quotes it has.
        reader = f"secret() {{ cat <<'END_OF_ROOST_SECRET'\n{spell('secrets', name)}\nEND_OF_ROOST_SECRET\n}}"
        lines.append(f'{reader}\nexport {variable}="$(secret)"; unset -f secret')
    return lines


def _subject(command: Sequence[str]) -> str:
    """The script's name, or else the program's."""
    words = " ".join(command).split()
    script = next((word for word in words if re.fullmatch(r"[\w./-]+\.(py|sh|jl|R|ipynb)", word)), None)
    return Path(script or "".join(words[:1])).stem[:40]


def _place_of(problem: Mapping[str, Any]) -> str:
    steps = problem["field"].split(".")
    flag = (
        "--name"
        if steps == ["name"]
        else next((_FLAGS[step] for step in reversed(steps) if step in _FLAGS), "")
    )
    return f"{flag}: " if flag else ""
