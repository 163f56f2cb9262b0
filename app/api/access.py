"""Who may call what: the two keys, and without them only direct callers on loopback."""

import re
from functools import lru_cache
from hashlib import sha256
from hmac import compare_digest
from ipaddress import IPv6Address, ip_address

from pydantic import SecretStr
from starlette.types import Scope

from app.errors import ForbiddenError, UnauthorizedError
from app.settings import Settings

Headers = dict[bytes, bytes]

_OPEN = re.compile(
    r"/(|health|v2/health/(live|ready)|docs|openapi\.json|sample\.csv|static/.*)", re.DOTALL
)
_PREDICTING = re.compile(r"/predict|/v2(/.*)?")
_FROM_A_PROXY = frozenset(
    (
        b"forwarded",
        b"x-forwarded-for",
        b"x-forwarded-host",
        b"x-forwarded-proto",
        b"x-real-ip",
        b"via",
    )
)


class Access:
    def __init__(self, settings: Settings) -> None:
        self.api_key, self.predict_key = _digest(settings.api_key), _digest(settings.predict_key)
        self.anonymous = settings.allow_anonymous
        hosts = settings.allowed_hosts
        self.hosts = None if hosts is None else frozenset(hosts.lower().replace(" ", "").split(","))

    def check(self, scope: Scope, path: str, headers: Headers) -> None:
        if is_open(path):
            return
        if self.api_key or self.predict_key:
            self._check_key(path, headers)
        else:
            self._check_caller(scope, headers)

    def _check_key(self, path: str, headers: Headers) -> None:
        scheme, _, key = headers.get(b"authorization", b"").partition(b" ")
        # Digests are compared, so that the time taken does not tell a key's length either.
        given = sha256(key.strip()).digest()
        full, limited = compare_digest(given, self.api_key), compare_digest(given, self.predict_key)
        if not (full or limited) or scheme.lower() != b"bearer":
            raise UnauthorizedError("invalid_key", "Send the key as `Authorization: Bearer KEY`.")
        if not full and not _PREDICTING.fullmatch(path):
            raise ForbiddenError("predict_only", "This key may only predict.")

    def _check_caller(self, scope: Scope, headers: Headers) -> None:
        host, origin = headers.get(b"host", b""), headers.get(b"origin")
        site = headers.get(b"sec-fetch-site")
        same_origin = origin is None or origin.partition(b"://")[2] == host
        if not (site in (b"same-origin", b"none") if site else same_origin):
            detail = "Another site's page may not call this service unless a key is set."
            raise ForbiddenError("cross_site", detail)
        if not self.anonymous:
            client = scope.get("client")
            if not (client and _is_loopback(client[0]) and _FROM_A_PROXY.isdisjoint(headers)):
                detail = (
                    "With no key set, only direct callers on this machine are answered. "
                    "Set LOGITD_API_KEY, or LOGITD_ALLOW_ANONYMOUS on a network that you trust."
                )
                raise ForbiddenError("not_local", detail)
        # A site can point its own name at this machine, and its pages then count as same-origin.
        name = _public_name(host) if self.hosts is not None or not self.anonymous else None
        if name and name not in (self.hosts or ()):
            detail = "With no key set, this host name must be in LOGITD_ALLOWED_HOSTS."
            raise ForbiddenError("unknown_host", detail)


def is_open(path: str) -> bool:
    return bool(_OPEN.fullmatch(path))


def _digest(key: SecretStr | None) -> bytes:
    text = key.get_secret_value().strip() if key else ""
    return sha256(text.encode()).digest() if text else b""


@lru_cache(maxsize=64)
def _is_loopback(address: str) -> bool:
    try:
        parsed = ip_address(address)
    except ValueError:
        return False
    return ((isinstance(parsed, IPv6Address) and parsed.ipv4_mapped) or parsed).is_loopback


@lru_cache(maxsize=64)
def _public_name(host: bytes) -> str | None:
    """The name in a Host header, if it is one that somebody else could own."""
    name = host.decode("latin-1").lower()
    if name.startswith("["):
        return None
    name = name.partition(":")[0]
    own = "." not in name or name.endswith(".localhost") or name.replace(".", "").isdigit()
    return None if own else name
