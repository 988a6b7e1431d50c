"""Where a page needs more than the content-security policy in the settings allows."""

from collections.abc import Callable
from typing import TypeVar, cast

from csp.decorators import csp_update

View = TypeVar("View")

ANY_SITE = ("http:", "https:")


def also_allows(directive: str, *sources: str) -> Callable[[View], View]:
    return cast(Callable[[View], View], csp_update({directive: sources}))


def forms_may_lead_to(*sources: str) -> Callable[[View], View]:
    """For the page that shows a form. Chromium checks every redirect that follows it against that page."""
    return also_allows("form-action", *sources)
