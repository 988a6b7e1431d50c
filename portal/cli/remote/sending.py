"""What `run` and `submit` do once they have a job file."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote

import click

from portal.cli.remote import following, output
from portal.cli.remote.base import Command, Failure, OwnFailure
from portal.cli.remote.job_options import ROOST
from portal.cli.remote.status import outlook_fields
from roost import ApiError, Client, Preview
from roost.records import Progress
from scheduler.core.amounts import plural
from scheduler.formats.yaml_editor import YamlEditor


class SendingCommand(Command):
    def invoke(self, ctx: click.Context) -> Any:
        awaits = [name for name in ("follow", "wait") if ctx.params[name]]
        if awaits and ctx.params["dry_run"]:
            raise click.UsageError(f"--dry-run starts no job, so it does not go with --{awaits[0]}.", ctx)
        if ctx.params["follow"] and ctx.params["as_json"]:
            raise click.UsageError("--follow prints the job's output, so it does not go with --json.", ctx)
        if ctx.params["idempotency_key"] and not ctx.params["name"] and self.name != "submit":
            raise click.UsageError("--idempotency-key needs --name, or a repeat would be another job.", ctx)
        return super().invoke(ctx)

    def failure_for(self, ctx: click.Context) -> type[Failure]:
        return OwnFailure if ctx.params["follow"] or ctx.params["wait"] else Failure


def send(
    client: Client,
    text: str,
    options: Mapping[str, Any],
    *,
    folder: Path | None,
    place_of: Callable[[Mapping[str, Any]], str],
    clone_of: str | None = None,
) -> None:
    """`place_of` says where the user can mend a problem that the server has found."""
    try:
        if options["dry_run"]:
            preview = client.preview(text, clone_of=clone_of)
            if folder:
                _upload(client, folder, dry_run=True)
            return _show(preview, options["as_json"])
        if folder:
            client.preview(text, clone_of=clone_of)  # a refusal should come before a long upload
            editor = YamlEditor(text)
            editor.set((*ROOST, "snapshot"), _upload(client, folder, dry_run=False))
            text = editor.text
        key = client.submit(text, clone_of=clone_of, idempotency_key=options["idempotency_key"])
    except ApiError as error:
        if error.problems:
            raise Failure(
                "\n".join(f"{place_of(each)}{each['message']}" for each in error.problems)
            ) from None
        if error.code == "ConflictJobError":
            raise Failure(f"{error} --name gives it one.") from None
        raise
    owner, _, name = key.partition("~")
    page = f"{client.url}/jobs/{quote(owner)}/{name}/"
    output.note(f"Submitted {name}: {page}")
    for tag in options["tags"]:
        for refusal in client.change("tag", [key], tag=tag).refused.values():
            output.note(output.Coloured(f"It did not get the tag {tag}. {refusal}", "yellow"))
    if options["follow"]:
        raise SystemExit(following.follow_to_the_end(client, key))
    if options["wait"]:
        raise SystemExit(following.wait_for(client, [key], None, options["as_json"]))
    if options["as_json"]:
        return output.print_json({"username": owner, "name": name, "url": page})
    if sys.stdout.isatty():
        verb = options.get("next_verb", "status")
        return output.note(f"Next: roost {verb} {name}, or roost logs -f")
    return output.say(name)


def _upload(client: Client, folder: Path, *, dry_run: bool) -> str:
    from roost.snapshots import in_bytes

    with _progress_bar() as progress:
        snapshot = client.upload(folder, dry_run=dry_run, progress=progress)
    fate = "not sent" if dry_run else "sent" if snapshot.sent else "already on the server"
    output.note(f"Snapshot of {plural(snapshot.files, 'file')}, {in_bytes(snapshot.size)} packed: {fate}.")
    return snapshot.digest


@contextmanager
def _progress_bar() -> Iterator[Progress | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich import progress
    from rich.console import Console

    columns = "{task.description}", progress.BarColumn(), progress.DownloadColumn(binary_units=True)
    with progress.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Listing files", total=None)
        yield lambda step, done, total: bar.update(task, description=step, completed=done, total=total)


def _show(preview: Preview, as_json: bool) -> None:
    if as_json:
        return output.print_json(preview.raw)
    victims = [
        f"{each['job'] or 'A job'} in VC {each['virtualCluster']} "
        f"({plural(each['gpus'], 'GPU')}, by {each['rule']})"
        for each in preview.raw["victims"]
    ]
    output.say(preview.message)
    return output.print_fields({"Would evict": victims, **outlook_fields(preview.outlook)})
