"""Allow-lists, tenant scope and the address guard."""

import fnmatch
import functools
import ipaddress
from collections.abc import Iterable

SCOPE_FIELDS = ("tenant", "target_scope")

# Cloud metadata services that live outside the link-local ranges.
_METADATA = {ipaddress.ip_address(address) for address in ("fd00:ec2::254", "100.100.100.200")}
_NAT64 = ipaddress.ip_network("64:ff9b::/96")


@functools.lru_cache(maxsize=65536)
def allows(globs: tuple[str, ...], capability: str) -> bool:
    return any(fnmatch.fnmatchcase(capability, glob) for glob in globs)


def within_tenant(tenant: str, value: object) -> bool:
    """`acme` covers `acme:eu` and `acme/eu`, but neither `acme2` nor a path that climbs out again."""
    if not isinstance(value, str) or ".." in value.split("/"):
        return False
    return value == tenant or value.startswith((f"{tenant}:", f"{tenant}/"))


def address_refusal(address: str, *, listens_on_loopback: bool, allowed: Iterable[str]) -> str | None:
    """Why this IP address may not be called, or None if it may."""
    ip = ipaddress.ip_address(address.partition("%")[0])
    if isinstance(ip, ipaddress.IPv6Address):
        ip = ip.ipv4_mapped or (ipaddress.IPv4Address(int(ip) & 0xFFFFFFFF) if ip in _NAT64 else ip)
    if ip.is_link_local or ip.is_multicast or ip in _METADATA:
        return f"{ip} is a link-local, multicast or metadata address, which is never called"
    if not (ip.is_loopback or ip.is_unspecified) or listens_on_loopback:
        return None
    if any(ip in ipaddress.ip_network(network, strict=False) for network in allowed):
        return None
    return f"{ip} is a loopback address and the service listens beyond loopback; list it in REACH_ENDPOINT_ALLOW"
