"""The images, data, scripts and outputs that a job declares and its roles select."""

from scheduler.formats.fields import ONE_LINE, Field, NameRule
from scheduler.formats.spelling import suggestion
from scheduler.formats.yaml_nodes import Scalar

_KINDS = ("dockerimage", "data", "script", "output")
_COMMON_KEYS = ("name", "type", "protocolVersion", "version", "contributor", "description")
_IMAGE_URI = NameRule("[!-~]+", "an image address in ASCII, without spaces")


def check_protocol_version(version: Field) -> None:
    if version.is_given and not (isinstance(version.node, Scalar) and version.node.text in ("2", "2.0")):
        version.report("Must be 2.")


class Prerequisites:
    def __init__(self, declared: Field) -> None:
        self._by_kind: dict[str, dict[str, Field]] = {kind: {} for kind in _KINDS}
        for prerequisite in declared.non_empty().items():
            self._add(prerequisite.required())

    def select(self, kind: str, reference: Field) -> Field | None:
        name, declared = reference.text(), self._by_kind[kind]
        if name not in declared and isinstance(reference.node, Scalar) and reference.is_given:
            reference.report(
                f"Prerequisite {name[:80]} of type {kind} does not exist.{suggestion(name, declared)}"
            )
        return declared.get(name)

    def select_any(self, reference: Field) -> list[Field]:
        name = reference.required().text()
        found = [declared[name] for declared in self._by_kind.values() if name in declared]
        if not found:
            names = [each for declared in self._by_kind.values() for each in declared]
            reference.report(f"Prerequisite {name[:80]} does not exist.{suggestion(name, names)}")
        return found

    def _add(self, prerequisite: Field) -> None:
        kind = prerequisite["type"].required().choice(_KINDS)
        name = prerequisite["name"].required().name()
        check_protocol_version(prerequisite["protocolVersion"])
        for key in ("version", "contributor", "description"):
            prerequisite[key].text()
        if kind == "dockerimage":
            prerequisite.closed(*_COMMON_KEYS, "uri", "auth")
            prerequisite["uri"].required().name(_IMAGE_URI)
            for value in (
                prerequisite["auth"].closed("username", "password", "registryuri").entries().values()
            ):
                value.text()
        else:
            prerequisite.open("name", "type", "plugin", "uri", "require", "failurePolicy")
            prerequisite["plugin"].name(ONE_LINE)
            uris = prerequisite["uri"].items() if kind == "data" else [prerequisite["uri"]]
            for value in uris + prerequisite["require"].items():
                value.text()
        if kind and name:
            if name in self._by_kind[kind]:
                prerequisite["name"].report(f"Another prerequisite of type {kind} has this name.")
            self._by_kind[kind].setdefault(name, prerequisite)
