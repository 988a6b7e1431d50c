"""The form's controls and their help. They check nothing: the job file's reader does, for every client."""

from typing import Any, Self

from django import forms

from portal.submission.added_fields import Choices

PRIORITY_CLASSES: Choices = [
    ("", "Default (same as Test)"),
    ("prod", "Production (prod)"),
    ("test", "Test (test)"),
    ("oppo", "Opportunistic (oppo)"),
]


UNUSED_IMAGE_HELP = "Kept with the job. Tasks here run without it, on the machine's own tools."


def _field(label: str, help_text: str, widget: forms.Widget) -> forms.CharField:
    return forms.CharField(label=label, help_text=help_text, widget=widget, required=False, strip=False)


def _line(label: str, help_text: str, placeholder: str = "", **attrs: str) -> forms.CharField:
    return _field(label, help_text, forms.TextInput({"placeholder": placeholder, **attrs}))


def _number(label: str, help_text: str, placeholder: str = "") -> forms.CharField:
    # A number input would blank an imported value that it cannot read.
    return _line(label, help_text, placeholder, inputmode="numeric")


def _lines(label: str, help_text: str, rows: int, placeholder: str = "") -> forms.CharField:
    attrs = {"rows": rows, "placeholder": placeholder, "class": "mono", "wrap": "off"}
    return _field(label, help_text, forms.Textarea(attrs))


def _tick(label: str, help_text: str) -> forms.BooleanField:
    return forms.BooleanField(label=label, help_text=help_text, required=False)


class Controls(forms.Form):
    advanced: tuple[str, ...] = ()
    added: tuple[tuple[str, str], ...] = ()  # each added field's name and section

    @classmethod
    def showing(cls, values: dict[str, Any], prefix: str | None = None) -> Self:
        return cls({f"{prefix}-{k}" if prefix else k: v for k, v in values.items()}, prefix=prefix)

    def offer(self, name: str, choices: Choices, stranger: str) -> None:
        """A value from a file stays selected even if it is not on offer, labelled by `stranger`."""
        value = self[name].value()
        extra = [] if value in dict(choices) else [(value, stranger)]
        self.fields[name].widget.choices = [*choices, *extra]

    def add(self, name: str, control: forms.Field, value: object, section: str) -> None:
        self.fields[name] = control
        self.data = {**self.data, self.add_prefix(name): value}
        self.added += ((name, section),)
        if not section:
            self.advanced += (name,)

    def added_fields(self) -> list[forms.BoundField]:
        return [self[name] for name, _ in self.added]

    def sections(self) -> list[tuple[str, list[forms.BoundField]]]:
        titles = dict.fromkeys(section for _, section in self.added if section)
        return [(title, [self[name] for name, of in self.added if of == title]) for title in titles]

    def folded_sections(self) -> list[tuple[str, list[forms.BoundField], bool]]:
        """Each with whether it has a value or an error to show."""
        return [
            (title, fields, any(field.value() or field.errors for field in fields))
            for title, fields in self.sections()
        ]

    def advanced_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in self.advanced]

    def has_advanced_errors(self) -> bool:
        return any(name in self.errors for name in self.advanced)


class JobForm(Controls):
    advanced = ("max_runtime", "lease", "grace_period", "priority", "gang", "borrow")

    name = _line("Job name", "Letters, digits, _ and -. No two of your jobs share a name.")
    vc = _field("Virtual cluster", "The team whose quota the job uses.", forms.Select())
    priority_class = _field(
        "Priority class",
        "Production can preempt Test. Opportunistic runs on any idle hardware until its owner needs it.",
        forms.Select(),
    )
    retry_count = _number("Retries", "How many times to start the whole job again after it fails.", "0")
    max_runtime = _line("Time limit", "The longest that one attempt may run, such as 90m, 12h or 7d.", "None")
    lease = _line("Lease", "It is stopped after this long, unless you renew it when Roost asks.", "The VC's")
    grace_period = _line("Grace period", "Time to save a checkpoint between SIGTERM and SIGKILL.", "30s")
    priority = _number("Own priority", "0 to 100, highest first. Orders only your own waiting jobs.", "50")
    gang = _tick("Start all tasks together", "Distributed training needs this. Independent tasks do not.")
    borrow = _tick(
        "Borrow idle hardware",
        "If the VC is full, run on hardware that others are not using. They can take it back.",
    )


class RoleForm(Controls):
    advanced = ("min_failed", "min_succeeded", "retry_count", "ports", "shm_mib")

    name = _line("Role name", "Letters, digits and _.")
    image = _line(
        "Image",
        "The container image that the command runs in.",
        "For example python:3.12",
    )
    commands = _lines(
        "Command",
        "A bash script. It stops at a failing command or an unset variable.",
        rows=4,
        placeholder="For example python train.py",
    )
    sku = _field("SKU", "A kind of hardware, with its share of CPU and memory.", forms.Select())
    sku_count = _number("SKU count", "For each task. For a kind of GPU, the number of GPUs.")
    instances = _number("Tasks", "Copies of the command.", "1")
    gpus = _number("GPUs", "For each task.")
    cpus = _number("CPUs", "Whole cores for each task.")
    memory_mib = _number("Memory (MiB)", "For each task.")
    min_failed = _number("Fail after", "The job fails once this many of these tasks have. -1 is never.", "1")
    min_succeeded = _number(
        "Succeed after", "The job succeeds once this many of these tasks have. -1 is never.", "All"
    )
    retry_count = _number(
        "Task retries", "Restarts of one failed task. Only for tasks that do not start together.", "0"
    )
    ports = _line(
        "Ports", "Labels, each with how many ports it needs. Roost picks the numbers.", "For example web:1"
    )
    shm_mib = _number("Shared memory (MiB)", "The size of /dev/shm in a container, for data loaders.")


class PairForm(Controls):
    """A parameter or a secret. The section's help covers every row."""

    key = _line("Name", "", "Name", **{"aria-label": "Name", "class": "mono"})
    value = _field(
        "Value",
        "",
        forms.Textarea({"rows": 1, "placeholder": "Value", "aria-label": "Value", "class": "mono"}),
    )

    def label_with(self, label: str, help_text: str) -> None:
        value = self.fields["value"]
        value.label, value.help_text = label, help_text
        del value.widget.attrs["aria-label"]
        if value.widget.attrs["placeholder"] == "Value":
            del value.widget.attrs["placeholder"]
