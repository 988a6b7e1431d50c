"""Prometheus's text format, for gauges with a series for each task or GPU.

prometheus_client checks and escapes every label anew for each series, which on a large cluster takes longer
than a scrape may. Here a task's labels are written once, for all of its series.
"""

from collections.abc import Iterable

from prometheus_client.utils import floatToGoString


def label_text(labels: Iterable[tuple[str, str]]) -> str:
    return ",".join([f'{name}="{_escaped(value)}"' for name, value in labels])


class Gauge:
    def __init__(self, name: str, meaning: str) -> None:
        self._name = name
        self._lines = [f"# HELP {name} {meaning}\n# TYPE {name} gauge\n"]

    def add(self, labels: str, value: float | None) -> None:
        """A value that is unknown has no series."""
        if value is not None:
            number = floatToGoString(value)  # type: ignore[no-untyped-call]
            self._lines.append(f"{self._name}{{{labels}}} {number}\n")

    def text(self) -> bytes:
        return "".join(self._lines).encode()


def _escaped(value: str) -> str:
    return value.replace("\\", r"\\").replace("\n", r"\n").replace('"', r"\"")
