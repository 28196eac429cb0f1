"""What an agent's answer means."""

import email.utils
import math
from datetime import UTC, datetime
from typing import Literal, TypeVar

import msgspec

from dispatch.rules import documents
from dispatch.rules.values import MAX_BODY_BYTES, PositiveMillis

Kind = Literal["succeeded", "accepted", "refused", "errored", "rejected", "unknown"]
NOT_EXECUTED = frozenset({301, 307, 308, 401, 403, 404, 405, 408})
MAX_RETRY_AFTER = 3600.0


class Outcome(msgspec.Struct, gc=False):
    kind: Kind
    status: int | None = None
    result: str | None = None  # JSON text
    error: str | None = None  # as the agent gave it; the life cycle redacts it
    # Whose doing a setback was. A busy agent and a fault of our own are no failures of the agent.
    cause: Literal["agent", "unreachable", "busy", "us"] = "agent"
    retry_after: float | None = None
    wait_ms: int | None = None  # `accepted`: expect the next receipt sooner than the policy would
    reference: str | None = None


class _ErrorReply(msgspec.Struct):
    retryable: bool | None = None


class _Acceptance(msgspec.Struct):
    timeout_ms: PositiveMillis | None = None


_Reply = TypeVar("_Reply", _ErrorReply, _Acceptance)


def success(text: str | None, status: int | None = None) -> Outcome:
    """`text` is the reply, or None if it could not be kept. The work is done either way."""
    if text is None or len(text.encode(errors="replace")) > MAX_BODY_BYTES:
        return Outcome("succeeded", status, error="The result was over 1 MiB or undecodable, and was not kept.")
    return Outcome("succeeded", status, documents.result_json(text))


def classify(status: int, text: str | None, retry_after: str | None, now: datetime) -> Outcome:
    """The outcome of a complete HTTP reply."""
    if status == 202:
        return Outcome("accepted", status, wait_ms=_read(text or "", _Acceptance).timeout_ms)
    if 200 <= status < 300:
        return success(text, status)
    error = text or f"HTTP {status}"
    retryable = _read(error, _ErrorReply).retryable if status >= 400 else None
    pause = _seconds(retry_after, now)
    # A refusal that also says "retryable" agrees with its status, and still spends no attempt.
    if retryable is not False and (status == 429 or (status == 503 and retry_after is not None)):
        return Outcome("refused", status, error=error, cause="busy" if status == 429 else "agent", retry_after=pause)
    if retryable is None and status not in NOT_EXECUTED:
        return Outcome("rejected" if 400 <= status < 500 else "unknown", status, error=error)
    return Outcome("rejected" if retryable is False else "errored", status, error=error)


def _read(text: str, kind: type[_Reply]) -> _Reply:
    try:
        return msgspec.json.decode(documents.repaired(text), type=kind)
    except documents.UNREADABLE:
        return kind()


def _seconds(retry_after: str | None, now: datetime) -> float | None:
    if retry_after is None:
        return None
    try:
        seconds = float(retry_after)
    except ValueError:
        try:
            moment = email.utils.parsedate_to_datetime(retry_after)
        except (ValueError, OverflowError):
            return None
        seconds = (moment.replace(tzinfo=moment.tzinfo or UTC) - now).total_seconds()
    return None if math.isnan(seconds) else min(max(seconds, 0), MAX_RETRY_AFTER)
