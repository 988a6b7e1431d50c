"""Request groups, written with the keys of a Nova flavor, a Placement query or a Cyborg profile."""

import re
from collections.abc import Sequence

from scheduler.core.accelerators import accelerator_count
from scheduler.core.claims import CPU, GPU, MEMORY
from scheduler.core.groups import UNNUMBERED, DeviceRequest, RequestGroup
from scheduler.formats.device_names import MAX_TRAITS, class_name, trait_name
from scheduler.formats.fields import MAX_INT, Field
from scheduler.formats.pasted import plain
from scheduler.formats.spelling import near_miss, suggestion
from scheduler.formats.yaml_nodes import List

MAX_GROUPS = 32
MAX_ACCELERATORS = 64
MAX_CLASSES = 16
MAX_PROPERTIES = 16
MAX_PROPERTY_LENGTH = 255
MAX_PROPERTY_TEXT = 8_000  # they all go into one variable, whose size Linux limits
MAX_AMOUNT = MAX_INT // 1000  # claims count in thousandths
POLICIES = ("none", "isolate")

_KINDS = ("resources", "required", "trait", "accel")
_KEY = re.compile(f"({'|'.join(_KINDS)})([A-Za-z0-9_-]{{0,64}})(?::(.*))?", re.DOTALL)
_PROPERTY_NAME = re.compile("[A-Za-z0-9][A-Za-z0-9_.:-]{0,63}")
_REQUEST_KEYS = ("same_subtree", "root_required", "group_policy")
_GROUP_KEYS = "resources:CLASS, trait:NAME or accel:NAME"


def group_label(suffix: str) -> str:
    return f"group {suffix}" if suffix else "the unnumbered group"


class GroupReader:
    """Collects one group from its keys. `field` is where a fault of the group as a whole is reported."""

    def __init__(self, suffix: str, field: Field, *, is_in_profile: bool = False) -> None:
        self.suffix, self.field, self._is_in_profile = suffix, field, is_in_profile
        self._resources: dict[str, int] = {}
        self._required: dict[tuple[str, ...], None] = {}
        self._forbidden: dict[str, None] = {}
        self._accel: dict[str, str] = {}

    def read_map(self) -> None:
        """A map of its own, whose keys have no suffix."""
        for key, child in self.field.entries().items():
            found = _KEY.fullmatch(key)
            if not found or (self._is_in_profile and (found[1] == "required" or found[3] is None)):
                child.report(f"Unknown key. A group's keys are {_GROUP_KEYS}.{_kind_meant(key)}")
            elif found[2]:
                child.report(f"A group in a list is numbered by Roost. Write {found[1]} without {found[2]}.")
            else:
                self.read_key(found[1], found[3], child)

    def read_key(self, kind: str, name: str | None, field: Field) -> None:
        if kind == "resources" and name is None:
            for part in field.required().text().split(","):
                written, _, amount = part.partition(":")
                self._add_resource(written, amount, field)
        elif kind == "required" and name is None:
            self.read_required(field)
        elif name is None or kind == "required":
            field.report(f"Unknown key. Write required{self.suffix}, or one of {_GROUP_KEYS}.")
        elif kind == "resources":
            self._add_resource(name, field.text(), field)
        elif kind == "accel":
            self._add_property(name, field)
        else:
            trait = trait_name(name, field, only_custom=self._is_in_profile)
            if field.required().choice(("required", "forbidden")) == "forbidden":
                self._forbidden[trait] = None
            else:
                self._required[trait,] = None

    def read_required(self, field: Field) -> None:
        """`X,!Y` or `in:X,Y`. A list stands for the parameter's repeats."""
        for each in one_or_more(field):
            text = each.text().strip()
            if not text.startswith("in:"):
                for name in map(str.strip, text.split(",")):
                    if name.startswith("!"):
                        self._forbidden[trait_name(name[1:], each)] = None
                    else:
                        self._required[trait_name(name, each),] = None
            elif "!" in text:
                each.report("A trait after in: cannot be forbidden. Give it an entry of its own.")
            else:
                self._required[tuple(dict.fromkeys(trait_name(n, each) for n in text[3:].split(",")))] = None

    def finish(self, label: str) -> RequestGroup:
        if sum(map(len, self._required)) + len(self._forbidden) > MAX_TRAITS:
            self.field.report(f"There are more than {MAX_TRAITS} traits in {label}.")
        if len(self._resources) > MAX_CLASSES or len(self._accel) > MAX_PROPERTIES:
            limits = f"{MAX_CLASSES} resource classes and {MAX_PROPERTIES} accel properties"
            self.field.report(f"There can be at most {limits} in {label}.")
        for any_of in self._required:
            if self._forbidden.keys() >= set(any_of):
                self.field.report(f"{' or '.join(any_of)} is both required and forbidden in {label}.")
        if self.suffix and GPU in self._resources and len(self._resources) > 1:
            other = next(name for name in self._resources if name != GPU)
            self.field.report(f"A whole GPU has no {other}, so {label} cannot be met. Make it two groups.")
        parts = self._resources.items(), self._required, self._forbidden, self._accel.items()
        return RequestGroup(self.suffix, *map(tuple, parts))  # type: ignore[arg-type]

    def _add_resource(self, written: str, amount: str, field: Field) -> None:
        name = class_name(written, field)
        if name in self._resources:
            field.report(f"The group has {name} already.")
        if name in (CPU, MEMORY) and (self._is_in_profile or not self.suffix):
            field.report("A task's CPUs and memory come from resourcePerInstance.")
        # Nova and Cyborg keep amounts as text, so quotes are usual.
        number = int(whole[1]) if (whole := re.fullmatch(r"([0-9]{1,10})(?:\.0)?", plain(amount))) else 0
        if not 1 <= number <= MAX_AMOUNT:
            field.report(f"The amount must be a whole number from 1 to {MAX_AMOUNT:,}.")
        self._resources[name] = number if 1 <= number <= MAX_AMOUNT else 1

    def _add_property(self, name: str, field: Field) -> None:
        value = field.required().text()
        if not _PROPERTY_NAME.fullmatch(name):
            field.report("Name a property with up to 64 letters, digits and . _ : -")
        if len(value) > MAX_PROPERTY_LENGTH or not value.isprintable():
            field.report(f"Must be one line of at most {MAX_PROPERTY_LENGTH} printable characters.")
        self._accel[name] = value


def one_or_more(field: Field) -> list[Field]:
    return field.items() if isinstance(field.node, List) else [field] if field.is_given else []


def read_request(section: Field, policy: Field) -> DeviceRequest:
    """A list of groups, numbered from 1, or one map whose keys carry their group's suffix."""
    if isinstance(section.node, List):
        readers = [GroupReader(str(n), item.required()) for n, item in enumerate(section.items(), 1)]
        for reader in readers:
            reader.read_map()
    else:
        readers = _read_suffixed(section)
    if policy.is_given and section["group_policy"].is_given:
        policy.report("requestGroups has a group_policy too. Keep only one of them.")
    isolate = (policy if policy.is_given else section["group_policy"]).choice(POLICIES) == "isolate"
    subtrees = _read_subtrees(section["same_subtree"], [each.suffix for each in readers if each.suffix])
    groups = tuple(reader.finish(group_label(reader.suffix)) for reader in readers)
    for reader, group in zip(readers, groups, strict=True):
        if group.suffix and not group.resources and not any(group.suffix in each for each in subtrees):
            reader.field.report(f"Group {group.suffix} needs resources, unless same_subtree lists it.")
    if excess := excess_of(groups):
        section.report(excess)
    root = GroupReader(UNNUMBERED, section["root_required"])
    root.read_required(root.field)
    return DeviceRequest(groups, isolate, subtrees, root.finish("root_required"))


def excess_of(groups: Sequence[RequestGroup]) -> str:
    if len(groups) > MAX_GROUPS:
        return f"There are {len(groups):,} groups. A task can have at most {MAX_GROUPS}."
    if (count := accelerator_count(groups)) > MAX_ACCELERATORS:
        return (
            f"The groups ask for {count:,} accelerators. A task can have at most {MAX_ACCELERATORS}. "
            "A class that measures something needs a unit in its name, as in CUSTOM_CACHE_MB."
        )
    if sum(len(name) + len(value) for group in groups for name, value in group.accel) > MAX_PROPERTY_TEXT:
        return f"The accel properties can have at most {MAX_PROPERTY_TEXT:,} characters in all."
    return ""


def _read_suffixed(section: Field) -> list[GroupReader]:
    readers: dict[str, GroupReader] = {}
    for key, child in section.entries().items():
        if found := _KEY.fullmatch(key):
            reader = readers.setdefault(found[2], GroupReader(found[2], child))
            reader.read_key(found[1], found[3], child)
        elif key not in _REQUEST_KEYS:
            known = ("resources", "required", "resources1", "required1", *_REQUEST_KEYS)
            child.report(f"Unknown key.{_kind_meant(key) or suggestion(key, known)}")
    return list(readers.values())


def _kind_meant(key: str) -> str:
    kind, colon, name = key.partition(":")
    meant = near_miss(kind, _KINDS) if colon and kind not in _KINDS else None
    return f" Did you mean {meant}:{name[:64]}?" if meant else ""


def _read_subtrees(field: Field, suffixes: Sequence[str]) -> tuple[tuple[str, ...], ...]:
    subtrees = []
    for each in one_or_more(field):
        members = tuple(dict.fromkeys(map(str.strip, each.text().split(","))))
        if stranger := next((repr(name[:64]) for name in members if name not in suffixes), None):
            each.report(f"No numbered group has the suffix {stranger}.")
        elif len(members) < 2 and isinstance(field.node, List):
            each.report('Each entry names groups that go together, with commas between them: ["1,2", "3,4"].')
        subtrees.append(members)
    if len(subtrees) > MAX_GROUPS:
        field.report(f"At most {MAX_GROUPS} entries are allowed.")
    return tuple(subtrees)
