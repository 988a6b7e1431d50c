import json
from typing import Any

from django.http import HttpRequest, HttpResponseBase, QueryDict
from rest_framework.fields import BooleanField
from rest_framework.permissions import SAFE_METHODS
from rest_framework.request import Request
from rest_framework.status import is_success

from portal.api.base import STRAY_OPTION, ApiView, Json
from portal.api.describing import Media
from portal.api.errors import ApiError, invalid
from portal.api.inputs import Input, read_body
from scheduler.formats.spelling import suggestion
from scheduler.services import audit

DRY_RUN = "dryRun"


class AdminView(ApiView):
    """Whatever succeeds here and is neither a read nor a dry run goes into the audit log."""

    is_open_to_read = False  # to everyone who is signed in
    needs_login_token = False  # for changes

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        with audit.watching() as recorded:
            response = super().dispatch(request, *args, **kwargs)
        if request.method not in SAFE_METHODS and is_success(response.status_code) and not recorded:
            description = self.route_description
            is_file = description is not None and isinstance(description.body, Media)
            given = request.GET.dict() | ({} if is_file else _body_values(self.request))
            if not _is_true(given.get(DRY_RUN)):
                audit.log_action(self.user.username, "api", f"{request.method} {request.path}", given)
        return response

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        is_read = request.method in SAFE_METHODS
        if request.method != "OPTIONS" and not (is_read and self.is_open_to_read) and not self.user.is_admin:
            raise ApiError("ForbiddenUserError", "Only an admin can use this route.")
        if not is_read:
            self._check_change(request)

    def _check_change(self, request: Request) -> None:
        """An option that the route would overlook is refused: a stray dryRun must not make a real change."""
        if self.needs_login_token:
            self.require_login_token()
        if stray := request.query_params.keys() - self.query_keys:
            key = min(stray)[:100]
            raise invalid(key, STRAY_OPTION + suggestion(key, sorted(self.query_keys)))
        if (description := self.route_description) and description.body is None:
            read_body(request, Input)


def _body_values(request: Request) -> Json:
    if "urlencoded" in request.content_type.lower():
        pairs = QueryDict(request.body).lists()
        return {name: values[0] if len(values) == 1 else values for name, values in pairs}
    try:
        body = json.loads(request.body)
    except (ValueError, RecursionError):
        return {}
    return body if isinstance(body, dict) else {}


def _is_true(value: object) -> bool:
    return value == 1 or str(value).lower() in BooleanField.TRUE_VALUES
