"""`roost check`: validate a job or cluster file with no server."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path

import click

from scheduler.formats.cluster import MAX_CLUSTER_BYTES, parse_cluster
from scheduler.formats.errors import FormatError, Problem, refusal
from scheduler.formats.job import parse_job
from scheduler.formats.text import decode

_JOB_KEY = re.compile(r"""\b(?:protocolVersion|taskRoles)["']? *:""")
_CLUSTER_KEY = re.compile(r"""\b(?:physicalCluster|physicalCells|virtualClusters|hivedscheduler)["']? *:""")


@dataclass
class Verdict:
    kind: str | None = None  # None if the file could not be read as text
    summary: str = ""
    problems: tuple[Problem, ...] = ()
    scripts: dict[str, str] = field(default_factory=dict)


@click.command()
@click.argument("file", type=click.Path(path_type=Path, readable=False))
@click.option("--json", "as_json", is_flag=True, help="Print the verdict and each role's script as JSON.")
def check(file: Path, as_json: bool) -> None:
    """Validate a job or cluster file. Nothing is run."""
    verdict = _judge(file)
    name = click.format_filename(file)
    if as_json:
        errors = [{"line": problem.line, "message": problem.summary} for problem in verdict.problems]
        report = {"kind": verdict.kind, "valid": not errors, "errors": errors, "scripts": verdict.scripts}
        click.echo(json.dumps(report, indent=2))
    elif verdict.problems:
        for problem in verdict.problems:
            place = name if problem.line is None else f"{name}:{problem.line}"
            click.echo(f"{place}: {problem.summary}", err=True)
    else:
        click.echo(f"{name}: {verdict.summary}")
    raise SystemExit(1 if verdict.problems else 0)


def _judge(file: Path) -> Verdict:
    kind = None
    try:
        data = _read(file)
        kind = _detect_kind(decode(data, MAX_CLUSTER_BYTES))
        return _judge_job(data) if kind == "job" else _judge_cluster(data)
    except FormatError as error:
        return Verdict(kind, problems=error.problems)


def _read(file: Path) -> bytes:
    try:
        with file.open("rb") as stream:
            return stream.read(MAX_CLUSTER_BYTES + 1)
    except OSError as error:
        raise refusal(f"Cannot read the file: {error.strerror}.") from None


def _detect_kind(text: str) -> str:
    """By its keys rather than its tree, so that a file with broken YAML has a kind too."""
    text = re.sub(r"(?m)^ *#.*", "", text)
    return "cluster" if _CLUSTER_KEY.search(text) and not _JOB_KEY.search(text) else "job"


def _judge_job(data: bytes) -> Verdict:
    job = parse_job(data)
    spec = job.spec
    sizes = _counts(role=len(spec.roles), task=spec.task_count, GPU=spec.gpu_count)
    summary = f"valid job {spec.name} ({sizes})"
    if job.array:
        summary = f"valid array {spec.name} ({_counts(job=job.array.count)}, each with {sizes})"
    if job.after:
        summary += f"; these must exist when it is submitted: {', '.join(each.job for each in job.after)}"
    if spec.unapplied_plugins:
        summary += f"; Roost does not apply these plugins: {', '.join(spec.unapplied_plugins)}"
    if unfilled := job.unfilled_references():
        summary += f"; these name nothing and stay in the script: {', '.join(unfilled)}"
    if pasted := job.pasted_characters():
        summary += f"; a shell takes these characters in its commands for letters: {', '.join(pasted)}"
    return Verdict("job", summary, scripts={role.name: role.script for role in spec.roles})


def _judge_cluster(data: bytes) -> Verdict:
    cluster = parse_cluster(data)
    hardware = cluster.hardware
    chains = [hardware.chains[root.type] for root in hardware.roots]
    gpus = sum(chain.leaves[-1] * chain.sku.gpus for chain in chains)
    sizes = _counts(node=len(hardware.node_names), GPU=gpus, VC=len(cluster.quotas))
    return Verdict("cluster", f"valid cluster ({sizes})")


def _counts(**counts: int) -> str:
    return ", ".join(f"{count:,} {noun}{'' if count == 1 else 's'}" for noun, count in counts.items())
