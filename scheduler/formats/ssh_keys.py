"""SSH public keys, as people paste them."""

import base64
import hashlib
import re
from dataclasses import dataclass

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPublicKey
from cryptography.hazmat.primitives.serialization import load_ssh_public_key

from scheduler.formats.pasted import plain

MAX_KEY_LENGTH = 8192
_MIN_RSA_BITS = 2048
_KEY = re.compile(r"(ssh-ed25519|ssh-rsa|ecdsa-sha2-nistp\d+|sk-[a-z0-9-]+@openssh\.com)\s+(\S+)\s*(.*)")


@dataclass(frozen=True, slots=True)
class PublicKey:
    line: str  # the type and the key alone, so it is safe in authorized_keys
    fingerprint: str  # as `ssh-keygen -l` prints it
    comment: str


def parse_public_key(text: str) -> PublicKey:
    """Raises a ValueError that never quotes the text, which may be a private key."""
    text = plain(text).strip("\"'`")
    if "PRIVATE KEY" in text or text.startswith("PuTTY-User-Key-File"):
        raise ValueError("That is a private key. Keep it to yourself, and give the .pub file's text.")
    if "BEGIN" in text[:12]:
        raise ValueError("That key is not in OpenSSH's format. `ssh-keygen -i -f FILE` converts it.")
    if len(text) > MAX_KEY_LENGTH or len(text.splitlines()) > 1:
        raise ValueError(f"Give one key, on one line of at most {MAX_KEY_LENGTH:,} characters.")
    if not (match := _KEY.fullmatch(text)):
        raise ValueError("A public key begins with ssh-ed25519, ssh-rsa, ecdsa-sha2- or sk-.")
    kind, encoded, comment = match.groups()
    try:
        digest = hashlib.sha256(base64.b64decode(encoded, validate=True)).digest()
        key = load_ssh_public_key(f"{kind} {encoded}".encode())
    except (ValueError, UnsupportedAlgorithm, NotImplementedError):
        raise ValueError("The key is damaged. Copy the whole line of the .pub file again.") from None
    if isinstance(key, RSAPublicKey) and key.key_size < _MIN_RSA_BITS:
        raise ValueError(f"An RSA key needs at least {_MIN_RSA_BITS} bits.")
    fingerprint = f"SHA256:{base64.b64encode(digest).decode().rstrip('=')}"
    return PublicKey(f"{kind} {encoded}", fingerprint, "".join(filter(str.isprintable, comment)))
