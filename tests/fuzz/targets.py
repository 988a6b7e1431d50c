"""What each parser promises for any input. A target raises FormatError for a refusal, and nothing else."""

import json
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import yaml

from scheduler.formats import cluster, device_profiles, market_items, pack_lists, stored
from scheduler.formats.durations import MAX_SECONDS, format_duration, parse_duration
from scheduler.formats.errors import FormatError, refusal
from scheduler.formats.job import parse_job
from scheduler.formats.references import REFERENCE
from scheduler.formats.roster import parse_roster
from scheduler.formats.secrets import collapse_secrets, fill_secrets, secrets_yaml
from scheduler.formats.stored_hardware import dump_hardware, load_hardware
from scheduler.formats.template_file import read_template_file
from scheduler.formats.text import MAX_BYTES
from scheduler.formats.trace import parse_trace
from scheduler.formats.yaml_reader import read_yaml
from scheduler.logs.masking import MASK, Masker, spellings

_SAMPLES = Path(__file__).with_name("samples")
_DEVICE_CLUSTER = (Path(__file__).parents[1] / "devices" / "cluster.yaml").read_text()
_CLUSTER = cluster.parse_cluster(_DEVICE_CLUSTER)
SECRET = "made-up-value"
_JOB_HEAD = f"""\
protocolVersion: 2
name: demo
type: job
prerequisites: [{{type: dockerimage, name: i, uri: python}}, {{type: data, name: d, uri: [/a, /b]}}]
secrets: {{token: {SECRET}}}
parameters: {{lr: 3.10, open: "<%", close: "%>", root: $secrets.token, list: [a, [b, ~]], map: {{a.b: 1}}}}
taskRoles:
  main:
    dockerImage: i
    data: d
    resourcePerInstance: {{gpu: 1, cpu: 1, memoryMB: 512}}
"""


@dataclass(frozen=True, slots=True)
class Target:
    read: Callable[[bytes], object]
    samples: list[str]
    largest: int = MAX_BYTES

    def accepts(self, data: bytes) -> bool:
        try:
            self.read(data)
        except FormatError as error:
            lines = data.count(b"\n") + data.count(b"\r") + data.count(b"\\n") + 1
            assert error.problems
            for problem in error.problems:
                assert 0 < len(problem.message) < 2000, problem.message[:200]
                assert problem.line is None or problem.line >= 1, problem
                assert self.read is not _job or (problem.line or 0) <= lines, problem
            str(error).encode()  # no lone surrogate, which no page or terminal could show
            return False
        return True


def _job(data: bytes | str) -> None:
    job = parse_job(data)
    try:
        assert (
            stored.load_spec(json.loads(json.dumps(stored.dump_spec(job.spec), allow_nan=False))) == job.spec
        )
        clone = parse_job(job.masked_text, job.secrets)
        assert (clone.spec, clone.secrets) == (job.spec, job.secrets)
        read_yaml(collapse_secrets(job.masked_text))
    except FormatError as error:
        assert "limit" in str(error), f"An accepted job cannot be read back: {error}"
    yaml.safe_load(secrets_yaml(job.secrets))  # as a task would read it
    job.unfilled_references()
    if SECRET in job.secrets.values():
        assert SECRET not in REFERENCE.sub("", job.masked_text + repr(job.spec))


def _request_groups(data: bytes) -> None:
    groups = textwrap.indent(data.decode(errors="replace"), " " * 8)
    _job(f"{_JOB_HEAD}    commands: [ls]\nextras:\n  roost:\n    taskRoles:\n      main:\n{groups}")


def _substitution(data: bytes) -> None:
    command = data.decode(errors="replace")
    job = parse_job(f"{_JOB_HEAD}    commands: [{json.dumps(command)}]\n")
    script = job.spec.roles[0].script
    assert SECRET not in REFERENCE.sub("", script)
    if "<%" not in command:
        assert command.strip() in fill_secrets(script, job.secrets)
    elif "secrets" not in command and SECRET not in command:
        assert SECRET not in fill_secrets(script, job.secrets)


def _cluster(data: bytes) -> None:
    file = cluster.parse_cluster(data)
    assert load_hardware(json.loads(json.dumps(dump_hardware(file.hardware)))) == file.hardware
    try:
        assert cluster.parse_cluster(cluster.write_cluster(file)) == file
    except FormatError as error:
        raise AssertionError(f"An accepted cluster cannot be read back: {error}") from None


def _duration(data: bytes) -> None:
    try:
        seconds = parse_duration(data.decode(errors="replace"))
    except ValueError as error:
        assert "duration" in str(error) or "hours or minutes" in str(error)
        raise refusal(str(error)) from None
    assert 0 <= seconds <= MAX_SECONDS
    assert parse_duration(format_duration(seconds)) == seconds


def _log(data: bytes) -> None:
    """Secrets, then `;`, then output that `|` cuts into pieces and in which a digit stands for a secret."""
    head, _, output = data.partition(b";")
    values = head.decode(errors="replace").split(",")[:10]
    secrets = spellings(values)
    for number, value in enumerate(values if len(data) < 4096 else ()):
        cut = value.encode()[:2] + b"|" + value.encode()[2:]
        output = output.replace(str(number).encode(), cut, 3)[:8192]
    in_pieces, at_once = Masker(secrets), Masker(secrets)
    shown = b"".join(map(in_pieces.feed, output.split(b"|"))) + in_pieces.finish()
    assert shown == at_once.feed(output.replace(b"|", b"")) + at_once.finish()
    assert not any(
        secret in between for between in shown.split(MASK) for secret in secrets if b"*" not in secret
    )


def _profile(data: bytes) -> None:
    profile = device_profiles.parse_profile(data)
    written = json.dumps({"name": profile.name, "groups": device_profiles.dump_groups(profile.groups)})
    try:
        assert device_profiles.parse_profile(written).groups == profile.groups
    except FormatError as error:
        raise AssertionError(f"An accepted profile cannot be read back: {error}") from None


def _market(data: bytes) -> None:
    for item in market_items.read_items(data):
        market_items.first_paragraph(item.description)
        read_template_file(market_items.mend_protocol(item.protocol))


def _samples(*patterns: str) -> list[str]:
    return [path.read_text() for pattern in patterns for path in sorted(_SAMPLES.glob(pattern))]


TARGETS = {
    "job": Target(_job, _samples("job-*")),
    "substitution": Target(
        _substitution,
        [
            "run <% $parameters.lr %> <%$data.uri[1]%> <% $parameters.list %> <% $secrets.token %>",
            "<% $parameters.open %> $parameters.root <% $parameters.close %> <% $parameters.map.a.b %>",
        ],
        largest=2**19,
    ),
    "request-groups": Target(_request_groups, _samples("groups-*"), largest=2**19),
    "cluster": Target(_cluster, [_DEVICE_CLUSTER, *_samples("cluster-*")]),
    "duration": Target(_duration, ["1d 2h30m 15s", "12:00:00", "2 hours"]),
    "log": Target(_log, ['hunter2,abab,bäbä "x",line one\nline two;0 a|b1|1ab 2|3 hunt|er2'], largest=2**16),
    "profile": Target(_profile, _samples("profile.json"), largest=device_profiles.MAX_PROFILE_BYTES),
    "market": Target(_market, _samples("market.json", "job-*")),
    "users": Target(parse_roster, _samples("users.csv")),
    "pack-nodes": Target(pack_lists.parse_nodes, _samples("nodes.csv")),
    "pack-tasks": Target(pack_lists.parse_tasks, _samples("tasks.csv")),
    "trace": Target(lambda data: parse_trace(data, _CLUSTER), _samples("trace.csv", "tasks.csv")),
}
