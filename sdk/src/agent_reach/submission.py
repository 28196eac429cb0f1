"""The body of a new task."""

import uuid
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, TypedDict

from agent_reach import blobs, values
from agent_reach.connection import Connection
from agent_reach.delivery import handling
from agent_reach.errors import NotJSON


class Options(TypedDict, total=False):
    metadata: Mapping[str, Any] | None
    context: Any
    business_key: str | None
    task_id: str | None
    trace_id: str | None
    parent_task_id: str | None
    source: str | None
    version: str | None
    skills: Sequence[str] | None
    priority: int | None
    run_at: datetime | None
    deadline: datetime | None


async def build(
    connection: Connection, capability: str, payload: Any, options: Options, source: str | None
) -> dict[str, Any]:
    if unknown := options.keys() - Options.__optional_keys__:
        raise TypeError(f"Unknown option {min(unknown)!r}; the options are {', '.join(Options.__annotations__)}.")
    given: dict[str, Any] = {"target_capability": capability, "source": source}
    if current := handling.get():
        given["parent_task_id"] = current.task_id
    given.update(options)
    body = {name: _field(name, value) for name, value in given.items() if value is not None}
    body.setdefault("task_id", str(uuid.uuid4()))
    if (trace_id := body.get("metadata", {}).get("trace_id")) and "parent_task_id" not in body:
        body.setdefault("trace_id", str(trace_id))
    body["payload"] = await blobs.by_field(connection, _field("payload", {} if payload is None else payload))
    if "context" in body:
        body["context"] = await blobs.whole(connection, values.encode(body["context"]), connection.context_limit)
    return body


def _field(name: str, value: Any) -> Any:
    if name in ("run_at", "deadline") and isinstance(value, datetime):
        return value.astimezone().isoformat() if value.tzinfo is None else value.isoformat()
    plain = values.request_json(str(value) if isinstance(value, uuid.UUID) else value, name)
    if name in ("payload", "context", "metadata") and not isinstance(plain, dict):
        raise NotJSON(f"{name} must be a dict, a pydantic model or a dataclass, not {type(value).__name__}.")
    return plain
