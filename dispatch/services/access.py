"""Principals and their keys."""

import hashlib
import secrets
from datetime import datetime, timedelta
from typing import Any

import msgspec
from django.db import transaction
from django.utils import timezone
from msgspec import UNSET, UnsetType

from audit.recording import record
from dispatch.models import Agent, ApiKey, Principal
from dispatch.rules.policy import RateLimit
from dispatch.rules.problems import Problem
from dispatch.rules.values import Label, Labels, Name, Strict, convert, in_utc


class PrincipalFields(Strict, kw_only=True):
    """Only the fields given change."""

    call: Labels | UnsetType = UNSET
    serve: Labels | UnsetType = UNSET
    tenant: Label | UnsetType | None = UNSET
    admin: bool | UnsetType = UNSET
    submit_limit: RateLimit | UnsetType | None = UNSET


def describe_principal(principal: Principal) -> dict[str, Any]:
    return {name: getattr(principal, name) for name in ("name", *PrincipalFields.__struct_fields__)}


def describe_key(key: ApiKey) -> dict[str, Any]:
    return {name: getattr(key, name) for name in ("id", "prefix", "created_at", "expires_at", "revoked_at")}


def key_digest(key: str) -> str:
    """A key holds 256 random bits, so a fast hash is enough."""
    return hashlib.sha256(key.encode()).hexdigest()


def find_principal(name: str) -> Principal:
    if (principal := Principal.objects.filter(name=name).first()) is None:
        raise Problem("not_found", f"No principal is named `{name}`.")
    return principal


@transaction.atomic
def save_principal(actor: str, name: str, /, **fields: Any) -> Principal:
    """Creates the principal if it is new, and sets the `PrincipalFields` given."""
    if ":" in convert(name, Name, field="name"):
        raise Problem("invalid_request", "A principal's `name` may not hold `:`, which marks console users.")
    changes = msgspec.to_builtins(convert(fields, PrincipalFields))
    principal, created = Principal.objects.select_for_update().get_or_create(name=name)
    before = describe_principal(principal)
    for field, value in changes.items():
        setattr(principal, field, value)
    if principal.admin and principal.tenant:
        raise Problem("invalid_request", "An admin reaches every tenant, so it cannot have a `tenant`.")
    if (after := describe_principal(principal)) != before or created:
        principal.save()
        action = "principal.created" if created else "principal.updated"
        record(action, actor, before=None if created else before, after=after, tenant=principal.tenant)
    return principal


@transaction.atomic
def delete_principal(actor: str, name: str) -> None:
    """Its keys and agents go with it, and its waiting tasks fail as `not_allowed`."""
    principal = find_principal(name)
    agents = list(Agent.objects.filter(owner=principal).values_list("agent_id", flat=True))
    record("principal.deleted", actor, before=describe_principal(principal), detail={"agents": agents})
    principal.delete()


@transaction.atomic
def issue_key(actor: str, name: str, expires_at: datetime | None = None) -> str:
    key = "rk_" + secrets.token_urlsafe(32)
    stored = find_principal(name).keys.create(
        digest=key_digest(key), prefix=key[:9], expires_at=in_utc(expires_at, "expires_at")
    )
    record("key.issued", actor, detail={"for": name, "id": stored.pk, "expires_at": stored.expires_at})
    return key


@transaction.atomic
def rotate_key(actor: str, name: str, key_id: int, grace_seconds: float, expires_at: datetime | None) -> str:
    """Makes a new key. The old one works on for the grace, so that its holders have time to switch."""
    old = ApiKey.objects.select_for_update().filter(principal=name, pk=key_id, revoked_at=None).first()
    if old is None:
        raise Problem("not_found", f"`{name}` has no key {key_id}, or it is revoked.")
    ends_at = timezone.now() + timedelta(seconds=grace_seconds)
    old.expires_at = min(old.expires_at or ends_at, ends_at)
    old.save(update_fields=["expires_at"])
    record("key.rotated", actor, detail={"for": name, "id": key_id, "expires_at": old.expires_at})
    return issue_key(actor, name, expires_at)


@transaction.atomic
def revoke_key(actor: str, name: str, key_id: int) -> None:
    keys = ApiKey.objects.filter(principal=name, pk=key_id)
    if not keys.exists():
        raise Problem("not_found", f"`{name}` has no key {key_id}.")
    if keys.filter(revoked_at=None).update(revoked_at=timezone.now()):
        record("key.revoked", actor, detail={"for": name, "id": key_id})
