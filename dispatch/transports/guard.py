"""The address guard, applied to URLs as they are registered and to sockets as they are opened."""

import contextlib
import errno
import functools
import ipaddress
import socket

from aiohttp import AddrInfoType
from django.conf import settings
from yarl import URL

from dispatch.rules.access import address_refusal
from dispatch.rules.problems import Problem


class AddressNotAllowed(OSError):
    """An `OSError`, so that a client goes on to the host's other addresses."""


@functools.cache
def _is_loopback(host: str) -> bool:
    return all(ipaddress.ip_address(entry[4][0]).is_loopback for entry in socket.getaddrinfo(host, None))


def check_address(address: str) -> None:
    on_loopback = _is_loopback(settings.REACH_HOST)
    if why := address_refusal(address, listens_on_loopback=on_loopback, allowed=settings.REACH_ENDPOINT_ALLOW):
        raise AddressNotAllowed(errno.EACCES, why)


def guarded_socket(target: AddrInfoType) -> socket.socket:
    """aiohttp's `socket_factory`. Its resolver would not do: IP literals skip it."""
    family, kind, protocol, _, address = target
    check_address(str(address[0]))
    return socket.socket(family, kind, protocol)


def check_endpoint(endpoint: str) -> None:
    """Refuses early what is plain from the URL. A host name is judged at each connection, by what it resolves to."""
    try:
        url = URL(endpoint)
    except ValueError as error:
        raise Problem("endpoint_not_allowed", f"`endpoint` is not a URL: {error}.") from None
    if url.scheme not in ("http", "https") or not url.raw_host:
        raise Problem("endpoint_not_allowed", "`endpoint` must be an http or https URL with a host.")
    if url.raw_user or url.raw_password:
        raise Problem("endpoint_not_allowed", "`endpoint` may not hold credentials; verify the signature instead.")
    host = "127.0.0.1" if url.raw_host == "localhost" else url.raw_host
    try:
        with contextlib.suppress(socket.gaierror, UnicodeError):  # a name, then
            check_address(str(socket.getaddrinfo(host, None, flags=socket.AI_NUMERICHOST)[0][4][0]))
    except AddressNotAllowed as error:
        raise Problem("endpoint_not_allowed", f"`endpoint`: {error.strerror}.") from None
