"""One log record per request, at level info. Query strings stay out of all records: one may hold a token."""

import logging
import re
import time
from collections.abc import Callable
from typing import Any

from portal.gate import PROBES, App

logger = logging.getLogger(__name__)


def log_requests(app: App) -> App:
    async def logged(scope: Any, receive: Any, send: Any) -> None:
        began = time.monotonic()

        async def send_and_log(message: Any) -> None:
            if message["type"] == "http.response.start" and scope["path"] not in PROBES:
                facts = {
                    "method": scope["method"],
                    "path": _without_token(scope["raw_path"].decode("ascii", "backslashreplace")),
                    "status": message["status"],
                    "ms": round(1000 * (time.monotonic() - began)),
                    "client": (scope.get("client") or [""])[0],
                }
                logger.info("%(client)s %(method)s %(path)s %(status)d in %(ms)d ms", facts, extra=facts)
            await send(message)

        await app(scope, receive, send_and_log if logger.isEnabledFor(logging.INFO) else send)

    return logged


def without_request() -> Callable[[logging.LogRecord], bool]:
    """A filter. Django attaches the request to its records, and JSON would spell out its whole address."""

    def strip(record: logging.LogRecord) -> bool:
        vars(record).pop("request", None)
        if record.name == "django.request":
            record.msg, record.args = _without_token(record.getMessage()), ()
        return True

    return strip


def _without_token(path: str) -> str:
    """OpenPAI's route for revoking a token has the token in its path."""
    return re.sub(r"(/api/v[12]/tokens?/).+", r"\1...", path)
