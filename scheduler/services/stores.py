"""Where logs and secrets are kept."""

import base64
import json
from collections.abc import Mapping

from cryptography.fernet import Fernet, InvalidToken
from django.conf import settings
from django.utils.crypto import salted_hmac

from scheduler.logs.store import LogLimit, LogStore
from scheduler.services.errors import Refused


def log_store() -> LogStore:
    return LogStore(settings.DATA_DIR / "logs", LogLimit(settings.TASK_LOG_MIB * 2**20))


def seal_secrets(secrets: Mapping[str, str]) -> str:
    return _cipher().encrypt(json.dumps(secrets).encode()).decode() if secrets else ""


def unseal_secrets(sealed: str) -> dict[str, str]:
    try:
        return dict(json.loads(_cipher().decrypt(sealed))) if sealed else {}
    except InvalidToken:
        raise Refused("The job's secrets were stored under another secret key than this server's.") from None


def _cipher() -> Fernet:
    key = salted_hmac("roost.job-secrets", "1", settings.SECRET_KEY, algorithm="sha256").digest()
    return Fernet(base64.urlsafe_b64encode(key))
