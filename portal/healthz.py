"""Probes. They need no sign-in, so they say no more than what is wrong."""

from django.contrib.auth.decorators import login_not_required
from django.db import DatabaseError
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

from portal.startup.tables import is_migrated
from scheduler.services import health

_NO_DATABASE = "The database does not answer."


@login_not_required
@require_safe
def healthz(request: HttpRequest) -> HttpResponse:
    """200 once jobs can run; otherwise 503 with the cause."""
    try:
        return _answer(health.problems())
    except DatabaseError:
        return _answer([_NO_DATABASE])


@login_not_required
@require_safe
def readyz(request: HttpRequest) -> HttpResponse:
    """200 while this process can serve pages, even if those can only say that jobs do not run."""
    try:
        return _answer([] if is_migrated() else ["The database is not migrated. Run `roost setup`."])
    except DatabaseError:
        return _answer([_NO_DATABASE])


@login_not_required
@require_safe
def livez(request: HttpRequest) -> HttpResponse:
    """200 while this process answers. A restart would mend nothing else."""
    return _answer([])


def _answer(problems: list[str]) -> HttpResponse:
    response = HttpResponse("\n".join(problems or ["ok"]) + "\n", "text/plain", 503 if problems else 200)
    response._has_been_logged = True  # type: ignore[attr-defined]  # a probe during start-up is no error
    return response
