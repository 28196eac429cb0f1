"""The checks on a task's payload, context and metadata."""

import json
from typing import Any

from dispatch.models import Principal
from dispatch.rules import documents
from dispatch.rules.access import SCOPE_FIELDS, within_tenant
from dispatch.rules.problems import Problem
from dispatch.rules.values import MAX_BODY_BYTES
from dispatch.services import blob_fields
from dispatch.store.index import index

MAX_METADATA_BYTES = 64 * 1024


def read_payload(sent: bytes) -> dict[str, Any]:
    return documents.read_object(_within(sent, MAX_BODY_BYTES, "too_large", "payload"), "payload")


def read_optional(sent: bytes, field: str) -> dict[str, Any] | None:
    if len(sent) > MAX_BODY_BYTES:  # too large under any settings, so not worth parsing
        (checked_context if field == "context" else checked_metadata)(sent)
    return None if sent in (b"", b"null") else documents.read_object(sent, field)


def check_scope(tenant: str | None, sent: bytes, payload: dict[str, Any]) -> None:
    if tenant is not None and any(field in payload for field in SCOPE_FIELDS):
        # Read as pairs: of two equal keys, an agent's parser may take the one that ours drops.
        for field, value in json.loads(sent, object_pairs_hook=list):
            if field in SCOPE_FIELDS and value is not None and not within_tenant(tenant, value):
                mend = f"must be `{tenant}`, or begin with `{tenant}:` or `{tenant}/`"
                raise Problem("out_of_scope", f"`payload.{field}` {mend}.")


async def check_contract(caller: Principal, capability: str, version: str | None, payload: dict[str, Any]) -> None:
    if (contract := index.contract(capability, version)) is not None:
        schema = index.policy(capability).schema_for(version)
        await contract.check(await blob_fields.in_place(caller, schema, payload))


def checked_context(sent: bytes) -> str:
    if not index.settings.context_enabled:
        raise Problem("invalid_request", "`context` is switched off here (`context_enabled`); use the payload.")
    return _within(sent, index.settings.context_max_kb * 1024, "context_too_large", "context").decode()


def checked_metadata(sent: bytes) -> str:
    return _within(sent, MAX_METADATA_BYTES, "too_large", "metadata").decode()


def _within(sent: bytes, limit: int, code: str, field: str) -> bytes:
    if len(sent) > limit:
        mend = "upload large values to /api/v1/blobs and send their ids"
        raise Problem(code, f"`{field}` is {len(sent)} bytes, and the limit is {limit}; {mend}.", limit=limit)
    return sent
