"""Saving, finding and deleting templates."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from textwrap import shorten

from django.db import IntegrityError, transaction
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from scheduler.formats.errors import FormatError
from scheduler.formats.fields import MAX_NAME_LENGTH
from scheduler.formats.market_items import first_paragraph
from scheduler.formats.pasted import tidy
from scheduler.formats.template_file import (
    data_location_in,
    lead_to_data,
    read_template_file,
    starter_for_data,
)
from scheduler.formats.text import decode, normalize_line_ends
from scheduler.formats.yaml_nodes import text_at
from scheduler.formats.yaml_reader import read_yaml
from scheduler.models import Group, Job, User
from scheduler.models.marketplace import Template, TemplateQuerySet, TemplateTag, Visibility
from scheduler.services.audit import log_action
from scheduler.services.errors import Conflict, Forbidden, Refused
from scheduler.services.shipped_templates import install_shipped

MAX_NAME, MAX_SUMMARY, MAX_DESCRIPTION, MAX_DATA_URL = 100, 300, 20_000, 1000
MAX_TAG, MAX_TAGS, MAX_TEMPLATES = 40, 20, 1000
_MAX_SEARCH_WORDS = 10


@dataclass(frozen=True, slots=True)
class Listing:
    """What an author says of a template."""

    name: str
    protocol: str = ""  # a data template without one gets a starter job
    summary: str = ""
    description: str = ""
    is_data: bool = False
    data_url: str = ""
    storage: str = ""  # that has the data; it is added to the job file
    tags: Sequence[str] = ()
    visibility: Visibility = Visibility.PRIVATE
    groups: Sequence[str] = ()

    @classmethod
    def of(cls, template: Template) -> "Listing":
        return cls(
            name=template.name,
            protocol=template.protocol,
            summary=template.summary,
            description=template.description,
            is_data=template.is_data,
            data_url=template.data_url,
            tags=[tag.name for tag in template.tags.all()],
            visibility=Visibility(template.visibility),
            groups=[group.name for group in template.groups.all()],
        )

    @classmethod
    def of_job(cls, job: Job) -> "Listing":
        protocol = decode(job.config)
        # A file that today's rules refuse opens as it is, to be mended.
        with suppress(FormatError):
            protocol = read_template_file(protocol).text
        description = text_at(read_yaml(protocol), "description")
        return cls(
            name=text_at(read_yaml(protocol), "name")[:MAX_NAME],
            protocol=protocol,
            summary=shorten(first_paragraph(description), MAX_SUMMARY, placeholder="…"),
            description=description,
            tags=[tag.name for tag in job.tags.all() if len(tag.name) <= MAX_TAG][:MAX_TAGS],
        )


def visible_templates(user: User) -> TemplateQuerySet:
    install_shipped()
    return Template.objects.visible_to(user).select_related("author").prefetch_related("tags", "groups")


def search(user: User, words: str = "", tags: Sequence[str] = ()) -> TemplateQuerySet:
    """Those with every word and every tag, the most used first."""
    found = visible_templates(user)
    for word in words.split()[:_MAX_SEARCH_WORDS]:
        found = found.filter(
            Q(name__icontains=word)
            | Q(summary__icontains=word)
            | Q(description__icontains=word)
            | Q(author__username__icontains=word)
            | Q(pk__in=TemplateTag.objects.filter(name__icontains=word.lower()).values("template"))
        )
    for tag in tags[:MAX_TAGS]:
        found = found.filter(pk__in=TemplateTag.objects.filter(name=tag.lower()).values("template"))
    return found.order_by("-use_count", "pk")


def groups_open_to(user: User, template: Template | None = None) -> QuerySet[Group]:
    """A template stays shared with a group that its author has left."""
    if user.is_admin:
        return Group.objects.all()
    kept = template.groups.values("pk") if template and template.pk else []
    return Group.objects.filter(Q(pk__in=user.groups.values("pk")) | Q(pk__in=kept))


@transaction.atomic
def save(user: User, listing: Listing, template: Template | None = None) -> Template:
    """Raises FormatError for a bad job file, and Refused for the rest."""
    template = template or Template(author=user)
    _require_right(user, template)
    if not template.pk and Template.objects.filter(author=template.author).count() >= MAX_TEMPLATES:
        raise Refused(f"An author can have at most {MAX_TEMPLATES:,} templates.")
    _fill(template, listing)
    tags, groups = _tags(listing.tags), _groups(user, template, listing)
    try:
        with transaction.atomic():
            template.save()
    except IntegrityError:
        raise Conflict(f"{template.author} already has a template named {template.name}.", "name") from None
    template.groups.set(groups)
    template.tags.all().delete()
    TemplateTag.objects.bulk_create(TemplateTag(template=template, name=tag) for tag in tags)
    if template.author_id != user.pk:
        log_action(user.username, "template-save", f"Saved {_whose(template)}.")
    return Template.objects.get(pk=template.pk)


@transaction.atomic
def delete(user: User, template: Template) -> None:
    _require_right(user, template)
    if template.author_id != user.pk:
        log_action(user.username, "template-delete", f"Deleted {_whose(template)}.")
    template.delete()


def count_use(template: Template) -> None:
    Template.objects.filter(pk=template.pk).update(use_count=F("use_count") + 1)


def _whose(template: Template) -> str:
    return f"template {template.name} of {template.author or 'a deleted user'}"


def _require_right(user: User, template: Template) -> None:
    if template.is_shipped:
        raise Forbidden("This template comes with Roost. Save a copy to change it.")
    if not template.may_be_changed_by(user):
        raise Forbidden("Only a template's author or an admin can change it.")


def _fill(template: Template, listing: Listing) -> None:
    data_url = _line(listing.data_url, MAX_DATA_URL, "data_url") if listing.is_data else ""
    protocol = listing.protocol
    if not protocol.strip():
        if not listing.is_data:
            raise Refused("Give the job file.", "protocol")
        if not data_url:
            raise Refused("Say where the data is, or give a job file that does.", "data_url")
        protocol = starter_for_data(data_url)
    file = read_template_file(protocol)
    hide = file.secrets.with_masks
    if listing.is_data:
        storage = _line(listing.storage, MAX_NAME_LENGTH, "storage")
        file = read_template_file(lead_to_data(file.text, hide(data_url), storage))
        data_url = data_url or data_location_in(read_yaml(file.text))
    template.name = hide(_line(listing.name, MAX_NAME, "name"))
    if not template.name:
        raise Refused("Give the template a name.", "name")
    template.summary = hide(_line(listing.summary, MAX_SUMMARY, "summary"))
    template.description = hide(_text(listing.description, MAX_DESCRIPTION, "description"))
    template.data_url = hide(_line(data_url, MAX_DATA_URL, "data_url"))
    template.protocol, template.is_data = file.text, listing.is_data
    template.visibility, template.updated_at = listing.visibility, timezone.now()


def _text(text: str, longest: int, field: str) -> str:
    text = normalize_line_ends(text).strip()
    if len(text) > longest:
        raise Refused(f"Use at most {longest:,} characters, not {len(text):,}.", field)
    if any(character == "\0" or "\ud800" <= character <= "\udfff" for character in text):
        raise Refused("Remove the NUL character or lone surrogate.", field)
    return text


def _line(text: str, longest: int, field: str) -> str:
    return _text(" ".join(tidy(text).split()), longest, field)


def _tags(given: Sequence[str]) -> list[str]:
    each = (_line(tag.lower(), MAX_TAG, "tags") for listed in given for tag in listed.split(","))
    tags = list(dict.fromkeys(filter(None, each)))
    if len(tags) > MAX_TAGS:
        raise Refused(f"Give at most {MAX_TAGS} tags.", "tags")
    return tags


def _groups(user: User, template: Template, listing: Listing) -> list[Group]:
    if listing.visibility != Visibility.GROUPS:
        return []
    offered = {group.name: group for group in groups_open_to(user, template)}
    if not listing.groups:
        raise Refused("Choose at least one group.", "groups")
    if stranger := next((name for name in listing.groups if name not in offered), None):
        raise Refused(f"You are in no group named {stranger[:100]}.", "groups")
    return [group for name, group in offered.items() if name in listing.groups]
