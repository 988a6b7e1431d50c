"""A job being written: a text, and in the form view the values that are to be applied to it.

The text changes only when the YAML is shown or a file comes in. So a field that is emptied and typed
again, or a role that is renamed twice, costs the file none of its comments.
"""

from dataclasses import dataclass, field, replace
from functools import partial

from portal.defaults import DEFAULT_IMAGE
from portal.submission.additions import job_fields, role_fields
from portal.submission.names import fresh_job_name, fresh_role_name
from portal.submission.offer import Offer, whole_number
from scheduler.formats.draft import JobDraft, apply_draft, read_draft
from scheduler.formats.errors import refusal
from scheduler.formats.roles import MAX_ROLES
from scheduler.formats.text import decode
from scheduler.formats.yaml_nodes import dotted
from scheduler.models import User

MAX_ROWS = 1000  # parameters and secrets; with the roles, this keeps a post within Django's field limit

PAIR_SECTIONS = ("parameters", "secrets")

Pairs = list[tuple[str, str]]


@dataclass
class Editor:
    source: str = ""
    draft: JobDraft | None = None  # None in the YAML view
    sku_counts: list[str] = field(default_factory=list)  # by role; the file has no place for them
    is_users_own: bool = False  # imported, cloned or edited as YAML, rather than filled in by the form

    @classmethod
    def for_new_job(cls, user: User, offer: Offer) -> "Editor":
        editor = cls(draft=JobDraft(name=fresh_job_name(user, user.username), vc=offer.first_vc()))
        editor.add_role(offer)
        return editor

    def text(self) -> str:
        if self.draft is None:
            return self.source
        filled = replace(
            self.draft,
            parameters=_named(self.draft.parameters, "parameters"),
            secrets=_named(self.draft.secrets, "secrets"),
        )
        parts = [(job_fields(), "", filled.added), *((role_fields(), r.name, r.added) for r in filled.roles)]
        edits = [
            partial(added.write, path=added.path_for(role_name), value=changes[added.name])
            for fields, role_name, changes in parts
            for added in fields
            if added.name in changes
        ]
        return apply_draft(self.source, filled, edits)

    def text_to_submit(self) -> str:
        """The amounts do not follow a count that is no number, so the job would have another size."""
        for role, count in zip(self.draft.roles, self.sku_counts, strict=True) if self.draft else ():
            if count.strip() and whole_number(count) is None:
                field = dotted(("taskRoles", role.name, "resourcePerInstance"))
                raise refusal("The SKU count must be a whole number.", field=field)
        return self.text()

    def load(self, data: bytes) -> None:
        text = decode(data)
        if "taskRoles" not in text and "protocolVersion" not in text:
            raise refusal("That is not a job file: it has no taskRoles. Nothing was imported.")
        has_crlf = b"\r\n" in data.replace(b"\0", b"")
        self.source = text.replace("\n", "\r\n") if has_crlf else text
        self.draft, self.is_users_own = None, True

    def show_yaml(self) -> None:
        self.source, self.draft = self.text(), None

    def show_form(self, offer: Offer) -> None:
        if self.draft is not None:
            return
        draft = read_draft(self.source)
        if len(draft.roles) > MAX_ROLES or len(draft.parameters) + len(draft.secrets) > MAX_ROWS:
            raise refusal("This job has too many roles or parameters for the form. Edit it as YAML.")
        self.draft, self.sku_counts = draft, [offer.sku_count(role) for role in draft.roles]

    def add_role(self, offer: Offer) -> None:
        if self.draft is None:
            return
        roles, skus = self.draft.roles, offer.skus_for(self.draft)
        if len(roles) >= MAX_ROLES:
            raise refusal(f"A job can have at most {MAX_ROLES} roles.", field="taskRoles")
        sku = roles[-1].sku if roles and roles[-1].sku in skus else next(iter(skus), "")
        name = fresh_role_name({role.name for role in roles}) if roles else "main"
        roles.append(offer.new_role(name, sku, roles[-1].image if roles else DEFAULT_IMAGE))
        self.sku_counts.append(offer.sku_count(roles[-1]))

    def add_pair(self, section: str) -> None:
        if self.draft is not None and section in PAIR_SECTIONS:
            getattr(self.draft, section).append(("", ""))

    def remove(self, section: str, index: int) -> None:
        if self.draft is not None and section in ("roles", *PAIR_SECTIONS):
            del getattr(self.draft, section)[index : index + 1]
            if section == "roles":
                del self.sku_counts[index : index + 1]


def _named(pairs: Pairs, section: str) -> Pairs:
    if any(value and not key for key, value in pairs):
        raise refusal("Give every value a name.", field=section)
    return [pair for pair in pairs if pair != ("", "")]
