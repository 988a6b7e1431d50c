"""The old name of `bulk_actions`."""

from scheduler.services.bulk_actions import Action as Action
