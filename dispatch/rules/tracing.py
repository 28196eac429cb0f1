"""W3C trace context ids. They derive from our own ids, so every process arrives at the same ones unaided."""

import hashlib
import re

_W3C_TRACE_ID = re.compile(r"(?!0{32})[0-9a-f]{32}")


def w3c_trace_id(trace_id: str) -> str:
    return trace_id if _W3C_TRACE_ID.fullmatch(trace_id) else hashlib.sha256(trace_id.encode()).hexdigest()[:32]


def span_id(name: str) -> str:
    return hashlib.blake2s(name.encode(), digest_size=8).hexdigest()


def delivery_span_id(attempt_id: str) -> str:
    return attempt_id.replace("-", "")[-16:]


def traceparent(trace_id: str, attempt_id: str) -> str:
    """The header that puts an agent's own spans under the delivery."""
    return f"00-{w3c_trace_id(trace_id)}-{delivery_span_id(attempt_id)}-01"


def trace_id_of(header: str) -> str | None:
    """The trace that an incoming `traceparent` names. A malformed header is ignored, as the standard asks."""
    parts = header.split("-")
    return parts[1] if len(parts) >= 4 and _W3C_TRACE_ID.fullmatch(parts[1]) else None
