"""Read and check environment variables. An empty variable counts as unset."""

import ipaddress
import os
from urllib.parse import urlsplit

from reach_site.errors import SetupError

SHORTEST_SECRET = 32


def text(name: str, default: str = "") -> str:
    return os.environ.get(name, "").strip() or default


def items(name: str) -> list[str]:
    return [item.strip() for item in text(name).split(",") if item.strip()]


def number(name: str, default: int, lowest: int, highest: int) -> int:
    value = text(name, str(default))
    if not value.isdecimal() or not lowest <= int(value) <= highest:
        raise SetupError(f"{name} must be a whole number from {lowest} to {highest}, not {value!r}.")
    return int(value)


def networks(name: str) -> list[str]:
    for item in items(name):
        try:
            ipaddress.ip_network(item, strict=False)
        except ValueError:
            raise SetupError(f"{name} takes addresses and CIDR ranges, separated by commas, not {item!r}.") from None
    return items(name)


def url(name: str, *schemes: str) -> str:
    value = text(name)
    try:
        parts = urlsplit(value)
        valid = parts.scheme in schemes and parts.port != 0
    except ValueError:
        valid = False
    if value and not valid:
        # The value is left out because it may hold a password.
        raise SetupError(f"{name} must be a valid URL that begins with {' or '.join(f'{s}://' for s in schemes)}.")
    return value


def origin(name: str) -> str:
    value = url(name, "http", "https").rstrip("/")
    parts = urlsplit(value)
    if value and (not parts.hostname or parts.path or parts.query or parts.username):
        raise SetupError(f"{name} must name a host and no path, such as https://reach.example.com.")
    return value


def secret(name: str) -> str:
    value = text(name)
    if value and len(value) < SHORTEST_SECRET:
        raise SetupError(f"{name} needs at least {SHORTEST_SECRET} characters. Make one with: openssl rand -hex 32")
    return value


def choice(name: str, default: str, *others: str) -> str:
    value = text(name, default).upper()
    if value not in (default, *others):
        raise SetupError(f"{name} must be one of {', '.join((default, *others))}, not {value!r}.")
    return value
