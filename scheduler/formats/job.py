"""OpenPAI's job protocol v2 -> JobSpec."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from scheduler.core.sequencing import After, ArraySpec
from scheduler.core.spec import DEFAULT_GRACE_SECONDS, JobNews, JobSpec, PriorityClass
from scheduler.formats.durations import parse_duration
from scheduler.formats.errors import ProblemLog, refusal
from scheduler.formats.fields import Field, NameRule
from scheduler.formats.folder_archive import DIGEST
from scheduler.formats.masking import Masked, mask_secrets
from scheduler.formats.pasted import DASHES, lookalike_in
from scheduler.formats.placement import place_roles
from scheduler.formats.plugins import HOOK_PLUGINS, PLUGINS_KEY, STORAGE_PLUGIN
from scheduler.formats.prerequisites import check_protocol_version
from scheduler.formats.references import REFERENCE, path_of
from scheduler.formats.roles import RoleReader
from scheduler.formats.sequencing import read_after, read_array
from scheduler.formats.storages import read_storages
from scheduler.formats.text import decode
from scheduler.formats.yaml_nodes import Map, is_null, line_of
from scheduler.formats.yaml_reader import read_yaml

_JOB_KEYS = (
    "protocolVersion",
    "name",
    "type",
    "version",
    "contributor",
    "description",
    "prerequisites",
    "parameters",
    "secrets",
    "jobRetryCount",
    "taskRoles",
    "deployments",
    "defaults",
    "extras",
)
_NOTIFICATION_KEY = "jobStatusChangeNotification"
_EXTRAS_KEYS = ("gangAllocation", "hivedScheduler", "roost", "storages", _NOTIFICATION_KEY, PLUGINS_KEY)
_ROOST_KEYS = (
    "snapshot",
    "borrow",
    "backfill",
    "priority",
    "gracePeriod",
    "maxRuntime",
    "lease",
    "taskRoles",
    "array",
    "after",
)
# `defaults` and `extras` take any key, so these would be passed over there without a word.
_MISPLACED = {
    "vc": "defaults.virtualCluster",
    "jobPriorityClass": "extras.hivedScheduler.jobPriorityClass",
    **{key: f"extras.roost.{key}" for key in _ROOST_KEYS if key not in ("priority", "snapshot", "taskRoles")},
}
# A dash that starts an option, a quote that opens a word, and what cannot be seen.
_PASTED_INTO_COMMAND = re.compile(f"(?<= )[{DASHES}](?=[-A-Za-z])|(?<=[= ])[\u2018\u201c]|[\xa0\u200b\ufeff]")
_SNAPSHOT = NameRule(DIGEST.pattern, "sha256: and 64 hex digits, as `roost run` writes it")
_MAX_UNFILLED = 10
_MAX_QUOTED = 200


@dataclass(frozen=True, slots=True)
class JobFile:
    spec: JobSpec
    secrets: dict[str, str] = field(repr=False)
    masked_text: str
    _root: Map = field(repr=False, compare=False)
    array: ArraySpec | None = None
    after: tuple[After, ...] = ()

    def line_of(self, field: str) -> int | None:
        """The submitted line of a dotted field, or of its nearest ancestor that is there."""
        return line_of(self._root, field)

    def unfilled_references(self) -> list[str]:
        """References that name nothing. OpenPAI leaves them in the script, so they are no error."""
        scripts = [role.script for role in self.spec.roles]
        scripts += [hook.script for role in self.spec.roles for hook in role.start_hooks + role.success_hooks]
        found = (reference for script in scripts for reference in REFERENCE.finditer(script))
        unfilled = (each[0] for each in found if each[1] != "secrets" or path_of(each) not in self.secrets)
        return [text[:_MAX_QUOTED] for text in dict.fromkeys(unfilled)][:_MAX_UNFILLED]

    def pasted_characters(self) -> list[str]:
        """Those in commands that a shell does not take for what they look like. They may be meant."""
        found = (each[0] for role in self.spec.roles for each in _PASTED_INTO_COMMAND.finditer(role.script))
        return [lookalike_in(text) for text in dict.fromkeys(found)]


def parse_job(data: bytes | str, kept_secrets: Mapping[str, str] | None = None) -> JobFile:
    """Read a job, or raise a FormatError with its problems. `kept_secrets` stand in for masked values."""
    text = decode(data)
    root = read_yaml(text)
    if is_null(root):
        raise refusal("The file is empty.")
    if not isinstance(root, Map):
        raise refusal("A job file is a YAML map with keys such as name and taskRoles.", root.line)
    log = ProblemLog()
    masked = mask_secrets(text, root, kept_secrets, log)
    job = Field(root, log, line=root.line)
    spec = _read_spec(job, masked)
    array = read_array(job["extras"]["roost"]["array"], spec, len(text))
    after = read_after(job["extras"]["roost"]["after"], spec.name, array)
    log.raise_if_any()
    return JobFile(spec, masked.secrets, masked.text, root, array, after)


def _check_misplaced(job: Field) -> None:
    for section in (job["defaults"], job["extras"], job["extras"]["hivedScheduler"]):
        for key, place in _MISPLACED.items():
            if section[key].is_given and section[key].path != place:
                section[key].report(f"This has no effect here. Did you mean {place}?")


def _read_spec(job: Field, masked: Masked) -> JobSpec:
    job.closed(*_JOB_KEYS)
    check_protocol_version(job["protocolVersion"].required())
    job["type"].required().choice(["job"])
    job["version"].text()
    job["contributor"].text()
    job["parameters"].entries()
    defaults = job["defaults"].open("virtualCluster", "deployment")
    extras = job["extras"].open(*_EXTRAS_KEYS)
    hived = extras["hivedScheduler"].open("jobPriorityClass", "lazyPreemptionEnable", "taskRoles")
    roost = extras["roost"].closed(*_ROOST_KEYS)
    _check_misplaced(job)

    is_gang = extras["gangAllocation"].flag(True)
    reader = RoleReader(job, masked, is_gang)
    roles = place_roles(reader.read(), extras)
    priority_class = hived["jobPriorityClass"].choice(list(PriorityClass))
    grace_seconds = roost["gracePeriod"].parsed(parse_duration)
    max_runtime_seconds = roost["maxRuntime"].parsed(parse_duration)
    if max_runtime_seconds == 0:
        roost["maxRuntime"].report("Must be at least 1s. Leave it out to run without a limit.")
    lease_seconds = roost["lease"].parsed(parse_duration)
    if lease_seconds == 0:
        roost["lease"].report("Must be at least 1s. Leave it out to get the VC's lease.")
    news = extras[_NOTIFICATION_KEY].open(*JobNews)
    notify = tuple(change.value for change in JobNews if news[change.value].flag(False))
    unapplied = (each.name for each in reader.plugins if each.name not in (*HOOK_PLUGINS, STORAGE_PLUGIN))
    legacy_storages = (each.parameters for each in reader.plugins if each.name == STORAGE_PLUGIN)
    return JobSpec(
        name=job["name"].required().name(),
        roles=roles,
        vc=defaults["virtualCluster"].name(default="default"),
        description=job["description"].text(),
        retry_limit=job["jobRetryCount"].integer(0),
        is_gang=is_gang,
        priority_class=PriorityClass(priority_class) if priority_class else None,
        lazy_preemption=hived["lazyPreemptionEnable"].flag(False),
        borrow=roost["borrow"].flag(False),
        backfill=roost["backfill"].flag(True),
        priority=roost["priority"].integer(50, maximum=100),
        grace_seconds=DEFAULT_GRACE_SECONDS if grace_seconds is None else grace_seconds,
        max_runtime_seconds=max_runtime_seconds,
        snapshot=roost["snapshot"].name(_SNAPSHOT) or None,
        lease_seconds=lease_seconds,
        notify=notify if news.is_given else None,
        storages=read_storages(extras["storages"], legacy_storages),
        unapplied_plugins=tuple(dict.fromkeys(unapplied)),
    )
