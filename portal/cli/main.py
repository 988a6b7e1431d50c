"""The `roost` command. A verb's module is imported only when it is used, so that each starts quickly."""

import re
from collections.abc import Iterator
from importlib import import_module
from itertools import takewhile
from typing import Any

import click
from click.shell_completion import CompletionItem

from scheduler.formats.pasted import DASHES

# By section of the help: each verb's module, and its summary.
_SECTIONS = {
    "Start jobs": {
        "run": ("remote.run", "Run a command in a snapshot of this folder."),
        "submit": ("remote.submit", "Submit a job file."),
        "clone": ("remote.submit", "Submit a job again, with changes."),
        "debug": ("remote.submit", "Get a shell with a job's image, storages and code."),
        "check": ("check", "Validate a job or cluster file, with no server."),
        "files": ("remote.files", "List the files that `run` would send."),
    },
    "Follow jobs": {
        "today": ("remote.news", "Show what ended, was preempted or expires, and your quota."),
        "inbox": ("remote.news", "Print your new notifications."),
        "jobs": ("remote.listing", "List jobs."),
        "status": ("remote.status", "Show a job and its tasks."),
        "why": ("remote.status", "Explain why a job waits, or how it ended."),
        "logs": ("remote.following", "Print or follow a job's output."),
        "events": ("remote.status", "List what has happened to a job."),
        "ssh": ("remote.ssh", "Open a shell in a running task."),
        "tunnel": ("remote.ssh", "Carry an SSH connection, as a ProxyCommand."),
        "wait": ("remote.following", "Wait for jobs, and exit with their status."),
    },
    "Change jobs": {
        "stop": ("remote.care", "Stop jobs."),
        "renew": ("remote.care", "Extend a job's lease."),
        "keep": ("remote.care", "Answer a warning that a job is idle."),
        "tag": ("remote.care", "Add or remove tags."),
        "archive": ("remote.care", "Hide finished jobs from lists, or bring them back."),
        "delete": ("remote.care", "Delete finished jobs and their logs."),
    },
    "Your account and the cluster": {
        "login": ("remote.account", "Sign in to a Roost."),
        "logout": ("remote.account", "Sign out."),
        "whoami": ("remote.account", "Show who you are, and on which server."),
        "token": ("remote.tokens", "Manage tokens for scripts."),
        "ssh-key": ("remote.ssh_keys", "Manage the public keys that open your jobs."),
        "secret": ("remote.named_secrets", "Manage secrets that jobs use by name."),
        "access": ("remote.access", "Ask to join a VC, or answer such requests."),
        "cluster": ("remote.cluster", "Show what is free, and the nodes, SKUs and storages."),
        "usage": ("remote.cluster", "Report GPU-hours and waits."),
        "admin": ("remote.admin", "Manage users, VCs and nodes."),
        "api": ("remote.any_route", "Call any route of the REST API."),
        "completion": ("completion", "Print the script for your shell's completion."),
    },
    "On the server": {
        "up": ("up", "Serve the portal and run jobs."),
        "simulate": ("simulate", "Try the scheduler on a workload."),
        "password": ("password", "Give a user a new random password."),
        "backup": ("backup", "Save the database, logs and snapshots."),
        "restore": ("backup", "Fill an empty Roost from a backup."),
        "setup": ("processes", "Migrate, and set up the hardware and the first admin."),
        "web": ("processes", "Serve the portal and the API alone."),
        "worker": ("processes", "Run a Celery worker."),
        "beat": ("processes", "Send the periodic tick."),
        "executor": ("processes", "Start, stop and watch tasks."),
    },
}
_VERBS = {verb: entry for section in _SECTIONS.values() for verb, entry in section.items()}

_OPTION_FROM_A_DOCUMENT = re.compile(f"[{DASHES}][-{DASHES}]?[a-z][-a-z]*(=.*)?")


class _LazyCommands(dict[str, click.Command]):
    def __missing__(self, verb: str) -> click.Command:
        module = import_module(f"portal.cli.{_VERBS[verb][0]}")
        command: click.Command = getattr(module, verb.replace("-", "_"))
        return command

    def __iter__(self) -> Iterator[str]:
        return iter(_VERBS)

    def __len__(self) -> int:
        return len(_VERBS)


class _Verbs(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # Or `roost run` would submit it as the command.
        for word in takewhile(lambda word: word != "--", args):
            if _OPTION_FROM_A_DOCUMENT.fullmatch(word):
                raise click.UsageError(f"{word} begins with a typographic dash. Type it with hyphens.", ctx)
        return super().parse_args(ctx, args)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return self.commands[cmd_name] if cmd_name in _VERBS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, _VERBS))
        for title, section in _SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(verb.ljust(width), summary) for verb, (_, summary) in section.items()])

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[Any]:
        verbs = [CompletionItem(verb, help=_VERBS[verb][1]) for verb in self.commands]
        options = click.Command.shell_complete(self, ctx, incomplete)
        return [*(each for each in verbs if each.value.startswith(incomplete)), *options]


@click.group(cls=_Verbs, commands=_LazyCommands(), context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="roost")
def roost() -> None:
    """Share GPUs between teams. Begin with `roost login URL`, or try it all with `roost up --demo`."""


if __name__ == "__main__":
    roost()
