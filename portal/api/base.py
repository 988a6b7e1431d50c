"""What all API views share: who is calling, JSON replies, errors and headers.

To add routes, give `portal/PACKAGE/api.py`, or any module of this package, a `ROUTES`. They are found by
themselves, and served under /api/v2 and its aliases. Each handler has a `describe` for the OpenAPI schema:

    class Notes(ApiView):  # or admins.AdminView, which also keeps the audit log
        @describe("List a job's notes", query=_Query, reply=[{"text": str, "author": str | None}])
        def get(self, request: Request, job: str) -> Response: ...

        @describe("Add a note", body=_Note, status=201, errors=["NoJobError", "ConflictNoteError"])
        def post(self, request: Request, job: str) -> Response:
            given = read_body(request, _Note)

    ROUTES: Routes = {JOB + "/notes": Notes}

`describing.py` has the shapes, `inputs.py` the readers, and `errors.py` the codes.
"""

import re
from collections.abc import Iterable
from typing import Any, cast

from django.http import HttpRequest, HttpResponseBase
from rest_framework.negotiation import BaseContentNegotiation
from rest_framework.permissions import SAFE_METHODS, IsAuthenticated
from rest_framework.renderers import BaseRenderer, JSONRenderer
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from portal.api.authentication import TokenAuthentication
from portal.api.describing import Description, description_of
from portal.api.errors import ApiError, error_response, invalid
from scheduler.formats.spelling import suggestion
from scheduler.models import Token, User
from scheduler.services.ownership import heir_of

Json = dict[str, Any]
Routes = dict[str, type["ApiView"]]

JOB = "/jobs/{job}"
TASK = JOB + "/attempts/{attempt}/taskRoles/{role}/taskIndex/{index}/attempts"
VC = "/virtual-clusters/{vc}"
STRAY_OPTION = "This route takes no such option in its address."

_HEADERS = {
    "Access-Control-Allow-Origin": "*",  # safe, because cookies count for nothing here
    "Access-Control-Expose-Headers": "*",
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; sandbox",
    "X-Content-Type-Options": "nosniff",
}
_PREFLIGHT_HEADERS = {
    "Access-Control-Allow-Methods": "GET, POST, PUT, PATCH, DELETE",
    "Access-Control-Allow-Headers": "Authorization, Content-Type, Idempotency-Key",
}


class _AsciiJson(JSONRenderer):
    ensure_ascii = True


class _IgnoreAccept(BaseContentNegotiation):
    def select_renderer(
        self, request: Request, renderers: Iterable[BaseRenderer], format_suffix: str | None = None
    ) -> tuple[BaseRenderer, str]:
        return _AsciiJson(), _AsciiJson.media_type


class ApiView(APIView):
    authentication_classes = [TokenAuthentication]
    permission_classes = [IsAuthenticated]
    parser_classes = []  # see inputs.read_body
    content_negotiation_class = _IgnoreAccept
    public_methods: tuple[str, ...] = ()

    @property
    def user(self) -> User:
        return cast(User, self.request.user)

    @property
    def token(self) -> Token:
        return cast(Token, self.request.auth)

    def require_login_token(self) -> None:
        if self.token.is_application:
            raise ApiError("ForbiddenUserError", "An application token cannot do this. Sign in instead.")

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        request.encoding = "utf-8"  # whatever charset the Content-Type claims
        response = super().dispatch(request, *args, **kwargs)
        for name, value in _HEADERS.items():
            response.setdefault(name, value)
        return response

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        method = "GET" if request.method == "HEAD" else request.method
        # A stale token must not stand in the way of signing in again.
        if method in ("OPTIONS", *self.public_methods):
            request.authenticators, self.permission_classes = (), []
        super().initial(request, *args, **kwargs)
        for name, value in kwargs.items():
            if "\0" in value:
                raise invalid(name, "Null characters are not allowed.")
        # Unknown options pass, as in OpenPAI, but whoever sends this one expects that nothing will happen.
        for name in request.query_params if request.method not in SAFE_METHODS else ():
            if re.fullmatch("dry[-_]?run", name, re.IGNORECASE) and name not in self.query_keys:
                raise invalid(name, STRAY_OPTION + suggestion(name, sorted(self.query_keys)))

    def options(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Response:
        return Response(status=204, headers=_PREFLIGHT_HEADERS)

    def handle_exception(self, exc: Exception) -> Response:
        if not (isinstance(exc, ApiError) and exc.code == "NoJobError" and "job" in self.kwargs):
            return error_response(exc)
        try:
            return self._follow_transfer(exc)
        except Exception as error:
            return error_response(error)

    @property
    def route_description(self) -> Description | None:
        return description_of(getattr(self, str(self.request.method).lower(), self.options))

    @property
    def query_keys(self) -> set[str]:
        description = self.route_description
        return set(description.query().fields) if description and description.query else set()

    def _follow_transfer(self, missing: ApiError) -> Response:
        """A read gets the job under its new owner. A change does not, as it was meant for the old one's."""
        username, _, name = self.kwargs["job"].partition("~")
        if not (heir := heir_of(self.user, username, name)):
            raise missing
        if self.request.method not in SAFE_METHODS:
            raise ApiError(missing.code, f"Job {username}~{name} was transferred, and is now {heir}~{name}.")
        reply: Response = self.get(self.request, **self.kwargs | {"job": f"{heir}~{name}"})  # type: ignore[attr-defined]
        return reply


class NoRoute(ApiView):
    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        if request.method != "OPTIONS":
            raise ApiError("NoApiError", f"There is no route {request.method} {request.path[:200]}.")
