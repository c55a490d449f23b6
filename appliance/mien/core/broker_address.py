"""Parsing of broker URLs."""

from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

from mien.core.errors import MienError

DEFAULT_PORTS = {"mqtt": 1883, "mqtts": 8883}


@dataclass(frozen=True)
class BrokerAddress:
    host: str
    port: int
    uses_tls: bool
    username: str | None
    password: str | None = field(repr=False)

    @classmethod
    def parse(cls, url: str) -> "BrokerAddress":
        # The message omits the URL, which may contain a password.
        error = MienError("a broker URL is mqtt://[USER:PASSWORD@]HOST[:PORT], or mqtts:// for TLS")
        try:
            parts = urlsplit(url if "://" in url else f"mqtt://{url}")
            port = parts.port or DEFAULT_PORTS[parts.scheme]
            (parts.hostname or "").encode("idna")
        except (ValueError, KeyError):
            raise error from None
        has_suffix = parts.path.strip("/") or parts.query or parts.fragment
        if parts.scheme not in DEFAULT_PORTS or not parts.hostname or has_suffix:
            raise error
        username, password = (part and unquote(part) for part in (parts.username, parts.password))
        return cls(parts.hostname, port, parts.scheme == "mqtts", username, password)

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"
