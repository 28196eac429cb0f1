"""Principals and keys."""

from typing import Any

import msgspec

from dispatch.api.messages import Request
from dispatch.api.routes import Page, Paging, Serial, route
from dispatch.models import ApiKey, Principal
from dispatch.rules.values import Moment, Name, Seconds, Strict, convert
from dispatch.services import access
from dispatch.services.access import PrincipalFields, describe_key, describe_principal


class NamedPrincipal(PrincipalFields, kw_only=True):
    name: Name


class NewKey(Strict, kw_only=True):
    expires_at: Moment | None = None


class Rotation(NewKey, kw_only=True):
    """The old key works on for `grace_seconds`; `expires_at` is the new key's."""

    grace_seconds: Seconds = 3600


@route("GET", "principals", who="admin")
def list_principals(request: Request, query: Paging) -> Page[dict[str, Any]]:
    """List the principals."""
    principals = Principal.objects.in_bulk()
    return query.of(principals, lambda name: describe_principal(principals[name]))


@route("POST", "principals", who="admin", status=201)
def add_principal(request: Request, body: NamedPrincipal) -> dict[str, Any]:
    """Create a principal, or change the fields given."""
    fields = msgspec.to_builtins(body)
    return describe_principal(access.save_principal(request.principal.name, fields.pop("name"), **fields))


@route("GET", "principals/<name>", who="admin")
def get_principal(request: Request, name: str) -> dict[str, Any]:
    """Read a principal, with its keys' ids and prefixes."""
    principal = access.find_principal(name)
    return describe_principal(principal) | {"keys": [describe_key(key) for key in principal.keys.order_by("pk")]}


@route("PUT", "principals/<name>", who="admin")
def put_principal(request: Request, name: str, body: PrincipalFields) -> dict[str, Any]:
    """Create a principal, or change the fields given."""
    return describe_principal(access.save_principal(request.principal.name, name, **msgspec.to_builtins(body)))


@route("DELETE", "principals/<name>", who="admin", status=204)
def delete_principal(request: Request, name: str) -> None:
    """Delete a principal, with its keys and agents."""
    access.delete_principal(request.principal.name, name)


@route("POST", "principals/<name>/keys", who="admin", status=201)
def issue_key(request: Request, name: str, body: NewKey) -> dict[str, Any]:
    """Make a key. It is shown only in this reply."""
    return _shown_once(access.issue_key(request.principal.name, name, body.expires_at))


@route("POST", "principals/<name>/keys/<int:key_id>/rotate", who="admin", status=201)
def rotate_key(request: Request, name: str, key_id: int, body: Rotation) -> dict[str, Any]:
    """Replace a key. The new one is shown only in this reply."""
    key_id = convert(key_id, Serial, field="key_id")
    return _shown_once(access.rotate_key(request.principal.name, name, key_id, body.grace_seconds, body.expires_at))


@route("DELETE", "principals/<name>/keys/<int:key_id>", who="admin", status=204)
def revoke_key(request: Request, name: str, key_id: int) -> None:
    """Revoke a key."""
    access.revoke_key(request.principal.name, name, convert(key_id, Serial, field="key_id"))


def _shown_once(key: str) -> dict[str, Any]:
    return {"key": key, **describe_key(ApiKey.objects.get(digest=access.key_digest(key)))}
