"""The fields that other modules add to the form, in the order in which they show."""

from typing import Any

from portal.connect import form_fields as connect_fields
from portal.devices import form_fields as device_fields
from portal.storage.ticks import STORAGES
from portal.submission import sequencing_fields
from portal.submission.added_fields import ROLE, AddedField
from portal.submission.folder_field import FOLDER
from portal.submission.notify_field import NOTIFY

FIELDS: list[AddedField[Any]] = [
    FOLDER,
    STORAGES,
    *connect_fields.FIELDS,
    *device_fields.FIELDS,
    *sequencing_fields.FIELDS,
    NOTIFY,
]


def job_fields() -> list[AddedField[Any]]:
    return [field for field in FIELDS if ROLE not in field.path]


def role_fields() -> list[AddedField[Any]]:
    return [field for field in FIELDS if ROLE in field.path]
