"""What a job's address leads to when there is no such job: an array, or the job under its new owner."""

from collections.abc import Callable
from functools import wraps

from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect
from django.urls import reverse

from portal.arrays.views import array_page
from portal.pages.access import viewer
from portal.pages.job_detail import job_detail
from scheduler.services.ownership import heir_of

View = Callable[..., HttpResponseBase]


def job_or_array(request: HttpRequest, username: str, name: str) -> HttpResponse:
    try:
        return job_detail(request, username, name)
    except Http404:
        return array_page(request, username, name)


def following_transfers(view: View) -> View:
    """Only reads are sent on, and not for good: the former owner may use the name again."""

    @wraps(view)
    def followed(request: HttpRequest, username: str, name: str, **parts: str) -> HttpResponseBase:
        try:
            return view(request, username=username, name=name, **parts)
        except Http404:
            is_read = request.method in ("GET", "HEAD")
            heir = heir_of(viewer(request), username, name) if is_read else None
            if heir is None or request.resolver_match is None:
                raise
            parts |= {"username": heir, "name": name}
            return redirect(reverse(request.resolver_match.view_name, kwargs=parts, query=request.GET))

    return followed
