"""A link with which a user who has no way in yet chooses a password. It works once."""

from datetime import timedelta
from urllib.parse import urlencode

from django.core import signing
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.crypto import salted_hmac

from scheduler.models import User
from scheduler.services import accounts
from scheduler.services.errors import Refused
from scheduler.services.notifications import Message, tell

LIFETIME = timedelta(days=14)
_SALT = "roost.invitation"


def invited() -> QuerySet[User]:
    """Those who have never had a way in. Django marks the lack of a password with ! and random letters."""
    return User.objects.filter(is_active=True, password__startswith="!", identity=None, last_login=None)


def path_for(user: User) -> str:
    key = signing.dumps([user.pk, _stamp(user)], salt=_SALT)
    return f"/invitation/?{urlencode({'key': key})}"


def invitee(key: str) -> User:
    try:
        pk, stamp = signing.loads(key, salt=_SALT, max_age=LIFETIME)
    except signing.BadSignature:
        pk = stamp = None
    user = invited().filter(pk=pk).first()
    if user is None or stamp != _stamp(user):
        raise Refused(
            "This link is incomplete, has expired or has been used. An admin can give you a new one."
        )
    return user


@transaction.atomic
def accept(key: str, password: str) -> User:
    User.objects.select_for_update().get(pk=invitee(key).pk)
    user = invitee(key)  # again, now that nobody else can be using the link
    accounts.change_password(user, password)
    return user


def mail_all() -> int:
    """Returns how many were sent. Nobody gets two in a day, unless the first no longer works."""
    sent = 0
    for user in invited().exclude(email=""):
        key = f"invitation {timezone.now().date()} {_stamp(user)}"
        body = f"Your username is {user}. The link below works once, for {LIFETIME.days} days."
        sent += len(tell([user], Message(key, "access", "Your account on Roost", body, path_for(user))))
    return sent


def _stamp(user: User) -> str:
    """With the address, so that correcting it voids a link that went to a stranger."""
    return salted_hmac(_SALT, f"{user.password} {user.email}", algorithm="sha256").hexdigest()[:16]
