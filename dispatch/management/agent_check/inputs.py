"""Deliveries that an agent must refuse, and ones that it must survive."""

import base64
import functools
import secrets
from collections.abc import AsyncIterator
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any

from dispatch.management.agent_check.findings import NOT_EXECUTED, TAKEN, Finding, told
from dispatch.management.agent_check.subject import Subject
from dispatch.rules import documents
from dispatch.rules.contracts import Contract
from dispatch.rules.values import MAX_BODY_BYTES, MAX_NESTING

AWKWARD_TEXT = "退款 🙂 \u202e \"quoted\" 'single' \\ <b> %s {0} \r\n\t\u0000"


async def refusals(subject: Subject) -> AsyncIterator[Finding]:
    cases: dict[str, dict[str, Any]] = {
        "wrong signature": {"secret": base64.b64encode(secrets.token_bytes(32)).decode()},
        "no signature": {"secret": ""},
        "old signature": {"signed_ago": 3600},
        "late delivery": {"start_before": datetime.now(UTC) - timedelta(seconds=60)},
    }
    for name, flaw in cases.items():
        before = await subject.effects()
        outcome = await subject.send(**flaw)
        mend = "408" if "start_before" in flaw else "401"
        if await subject.effects() != before:
            yield Finding("fault", name, f"It had an effect, with {told(outcome)}. Answer {mend} before acting.")
        elif outcome.kind in NOT_EXECUTED and outcome.status:
            yield Finding("ok", name, f"Refused with HTTP {outcome.status}.")
        else:
            yield Finding("fault", name, f"Got {told(outcome)}. Answer {mend} before acting.")


async def awkward(subject: Subject, contract: Contract | None) -> AsyncIterator[Finding]:
    for name, fields in _awkward_fields(subject.payload).items():
        if contract and "payload" in fields and not contract.accepts(fields["payload"]):
            yield Finding("ok", name, "Not sent: the capability's schema keeps it out.")
            continue
        outcome = await subject.send(**fields)
        if outcome.kind in (*TAKEN, "rejected"):
            yield Finding("ok", name, f"HTTP {outcome.status} ({outcome.kind}).")
        else:
            yield Finding("fault", name, f"Got {told(outcome)}. Do the work, or answer 422 if it cannot be done.")


def _awkward_fields(payload: dict[str, Any]) -> dict[str, dict[str, Any]]:
    def replacing(kind: type, value: Any) -> dict[str, Any]:
        """The sample with each field of this kind replaced, or one such field added."""
        names = [name for name, field in payload.items() if type(field) is kind] or ["check_agent"]
        return {"payload": payload | dict.fromkeys(names, value)}

    room = MAX_BODY_BYTES - len(documents.encode(payload)) - 100
    texts = sum(isinstance(field, str) for field in payload.values()) or 1
    nested: Any = functools.reduce(lambda inner, _: [inner], range(MAX_NESTING - 2), list[Any]())
    numbers = {"big": 10**30, "exact": Decimal("0.1234567890123456789012345"), "tiny": Decimal("1E-400")}
    return {
        "unusual text": replacing(str, AWKWARD_TEXT),
        "1 MiB payload": replacing(str, "x" * (room // texts)),
        "empty payload": {"payload": {}},
        "wrong types": {"payload": {name: [None] for name in payload}},
        "unknown fields": {"payload": payload | {"check_agent": numbers}},
        "awkward context": {
            "context": {"text": AWKWARD_TEXT, "nested": nested, **numbers},
            "metadata": {AWKWARD_TEXT: None},
            "trace_id": "追踪 1/2",
        },
    }
