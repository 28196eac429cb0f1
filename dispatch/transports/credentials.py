"""The headers that an admin stores for an agent."""

import re

from yarl import URL

from dispatch.rules.problems import Problem

_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]{1,200}", re.ASCII)
_VALUE = re.compile(r"[\t -~]{1,8000}")
_OURS = {"host", "content-length", "transfer-encoding", "connection", "idempotency-key", "traceparent"}
_SHORTEST_SECRET = 8


def check_credentials(credentials: dict[str, str]) -> None:
    for name, value in credentials.items():
        if not _NAME.fullmatch(name):
            raise Problem("invalid_request", "`credentials` must be HTTP headers, such as `Authorization`.")
        if name.lower() in _OURS:
            raise Problem("invalid_request", f"`credentials`: `{name}` is set for each request; leave it out.")
        if not _VALUE.fullmatch(value):
            raise Problem("invalid_request", f"`credentials`: `{name}` must be one line of ASCII text.")


def same_origin(one: str, other: str) -> bool:
    return len({(url.scheme, url.host, url.port) for url in (URL(one), URL(other))}) == 1


def scrubbed(error: str, credentials: dict[str, str] | None) -> str:
    """Servers like to quote the key that they refuse."""
    for value in (credentials or {}).values():
        for secret in (value, value.rpartition(" ")[2]):
            if len(secret) >= _SHORTEST_SECRET:
                error = error.replace(secret, "***")
    return error
