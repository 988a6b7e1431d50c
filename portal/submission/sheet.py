"""The form view: a draft laid out as controls, with each problem at the control that can fix it."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Any

from portal.submission.added_fields import ROLE, AddedField
from portal.submission.additions import job_fields, role_fields
from portal.submission.editor import PAIR_SECTIONS, Editor
from portal.submission.forms import PRIORITY_CLASSES, UNUSED_IMAGE_HELP, Controls, JobForm, PairForm, RoleForm
from portal.submission.offer import DEFAULT_VC, Offer, sku_label
from portal.submission.posted import pack
from scheduler.formats.draft import JobDraft, RoleDraft, read_draft
from scheduler.formats.draft_model import HIVED_ROLES, JOB_PATHS, PORTS, ROLE_NUMBER_PATHS
from scheduler.formats.errors import Problem
from scheduler.formats.secrets import MASK
from scheduler.formats.template_file import value_notes
from scheduler.formats.text import decode
from scheduler.formats.yaml_nodes import Path, dotted
from scheduler.formats.yaml_reader import read_yaml

_ROLE_PATHS: dict[Path, str] = {
    **{path: name for name, path in ROLE_NUMBER_PATHS.items()},
    PORTS: "ports",
    ("dockerImage",): "image",
    ("commands",): "commands",
}


@dataclass
class RoleRow:
    form: RoleForm
    original_name: str  # packed, or "" for a new role
    own_sku: str  # the user's file chose it, so a change of VC must not replace it


@dataclass
class PairRow:
    form: PairForm
    is_hidden: bool
    is_labelled: bool = False


@dataclass
class Section:
    name: str
    rows: list[RoleRow] | list[PairRow]
    errors: list[str] = field(default_factory=list)


class Sheet:
    def __init__(self, editor: Editor, draft: JobDraft, offer: Offer, keeps_secrets: bool) -> None:
        self._draft, self._offer, self._keeps_secrets = draft, offer, keeps_secrets
        self._text = decode(editor.source)
        self._root = read_yaml(self._text)
        # A problem goes to the control for its exact field, or else to one for a field above it.
        self._exact: dict[str, tuple[Controls, str]] = {}
        self._with_children: dict[str, tuple[Controls, str]] = {}
        own_roles = read_draft(editor.source).roles if editor.is_users_own else []
        self._own_skus = {role.original_name: role.sku for role in own_roles}
        self.job = self._job_form()
        roles = enumerate(zip(draft.roles, editor.sku_counts, strict=True))
        self.roles = Section("roles", [self._role_row(index, *role) for index, role in roles])
        self.parameters, self.secrets = self._pairs("parameters"), self._pairs("secrets")

    def label_own_pairs(self) -> None:
        """The file's parameters and secrets become fields with a fixed name."""
        notes = {section: value_notes(self._text, self._root, section) for section in PAIR_SECTIONS}
        for section in (self.parameters, self.secrets):
            for row in section.rows:
                if isinstance(row, PairRow) and (key := row.form["key"].value()) in notes[section.name]:
                    row.is_labelled = True
                    row.form.label_with(key, notes[section.name][key])

    def place(self, problems: Iterable[Problem]) -> list[Problem]:
        """Returns those that no control can fix."""
        sections = {"taskRoles": self.roles, "parameters": self.parameters, "secrets": self.secrets}
        unplaced = []
        for problem in problems:
            if control := self._control_for(problem.field):
                control[0].add_error(control[1], problem.message)
            elif problem.field in sections:
                sections[problem.field].errors.append(problem.message)
            else:
                unplaced.append(problem)
        return unplaced

    def describe(self, problem: Problem) -> str:
        """With the label of its field, where the form has one."""
        if (control := self._control_for(problem.field)) is None:
            section = {"taskRoles": "Roles", "parameters": "Parameters", "secrets": "Secrets"}.get(
                problem.field
            )
            return f"{section}: {problem.message}" if section else problem.summary
        form, name = control
        label = form[name].label
        if isinstance(form, PairForm):
            noun = "Secret" if problem.field.startswith("secrets") else "Parameter"
            label = f"{noun} {form['key'].value()}"
        elif isinstance(form, RoleForm) and len(self.roles.rows) > 1:
            label = f"{label} of role {form['name'].value()}"
        return f"{label}: {problem.message}"

    def _control_for(self, path: str) -> tuple[Controls, str] | None:
        if path in self._exact:
            return self._exact[path]
        while path and path not in self._with_children:
            path = path.rpartition(".")[0]
        return self._with_children.get(path)

    def _job_form(self) -> JobForm:
        draft = self._draft
        form = JobForm.showing({name: getattr(draft, name) for name in JobForm.base_fields})
        vcs = [(name, name) for name in self._offer.skus_by_vc]
        if not draft.vc:
            vcs = [("" if name == DEFAULT_VC else name, name) for name, _ in vcs]
        form.offer("vc", vcs, f"{draft.vc or DEFAULT_VC} (not one of yours)")
        form.offer("priority_class", PRIORITY_CLASSES, draft.priority_class)
        self._exact |= {dotted(JOB_PATHS[name]): (form, name) for name in form.fields}
        self._add(form, job_fields(), draft.added)
        return form

    def _role_row(self, index: int, role: RoleDraft, sku_count: str) -> RoleRow:
        form = RoleForm.showing({**asdict(role), "sku_count": sku_count}, f"roles-{index}")
        if not self._offer.uses_images:
            form.fields["image"].help_text = UNUSED_IMAGE_HELP
        skus = [(name, sku_label(self._offer.skus[name])) for name in self._offer.skus_for(self._draft)]
        form.offer("sku", [*skus, ("", "Any SKU")], f"{role.sku} (not available here)")
        path = ("taskRoles", role.name)
        self._exact[dotted(path)] = form, "name"
        self._exact[dotted((*path, "resourcePerInstance"))] = form, "sku_count"
        for spelling in ("skuType", "gpuType"):
            self._exact[dotted((*HIVED_ROLES, role.name, spelling))] = form, "sku"
        self._with_children |= {dotted((*path, *below)): (form, name) for below, name in _ROLE_PATHS.items()}
        self._add(form, role_fields(), role.added, role)
        original_name = "" if role.original_name is None else pack(role.original_name)
        return RoleRow(form, original_name, self._own_skus.get(role.original_name, ""))

    def _add(
        self,
        form: Controls,
        fields: list[AddedField[Any]],
        changes: dict[str, object],
        role: RoleDraft | None = None,
    ) -> None:
        role = role or RoleDraft()
        for added in fields:
            in_file = added.read(self._root, added.path_for(role.original_name or ROLE))
            value = changes.get(added.name, in_file)
            if control := added.control(self._offer.user, value):
                form.add(added.name, control, value, added.section)
                self._with_children.setdefault(dotted(added.path_for(role.name)), (form, added.name))

    def _pairs(self, section: str) -> Section:
        rows = []
        for index, (key, value) in enumerate(getattr(self._draft, section)):
            is_hidden = value == MASK
            form = PairForm.showing({"key": key, "value": "" if is_hidden else value}, f"{section}-{index}")
            if is_hidden:
                hint = "Kept from the original job" if self._keeps_secrets else "Enter your own value"
                form.fields["value"].widget.attrs["placeholder"] = hint
            self._exact[f"{section}.{key}"] = form, "value"
            rows.append(PairRow(form, is_hidden))
        return Section(section, rows)
