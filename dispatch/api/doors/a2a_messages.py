"""An A2A message as a submission. Versions 1.0 and 0.3 spell alike all that is read here."""

import contextlib
from typing import Any

from a2a.types import Message
from a2a.utils.errors import ContentTypeNotSupportedError, UnsupportedOperationError
from msgspec import Raw, Struct

from dispatch.api.doors.visit import Visit, submission_of
from dispatch.api.routes import read_json
from dispatch.rules import documents, ids
from dispatch.rules.problems import Problem
from dispatch.rules.requests import ABSENT, Submission
from dispatch.rules.tool_definitions import arguments_schema
from dispatch.rules.values import CapabilityName, convert
from dispatch.services import discovery
from dispatch.store.index import index
from dispatch.transports.a2a_parts import with_integers

_NAMING_KEYS = ("capability", "target_capability", "skillId", "skill_id", "skill")  # A2A leaves this to each agent


class _Part(Struct):
    text: str | None = None
    data: Raw = ABSENT


class _Message(Struct):
    parts: list[_Part] = []
    metadata: dict[str, Raw] | None = None


class _Params(Struct):
    message: _Message
    metadata: dict[str, Raw] | None = None


class _Call(Struct):
    params: _Params


async def read_submission(visit: Visit, message: Message) -> Submission:
    if message.task_id:
        raise UnsupportedOperationError("A task takes one message. Leave `taskId` out to start another.")
    if not all(part.HasField("text") or part.HasField("data") for part in message.parts):
        raise ContentTypeNotSupportedError("Send text or data parts. Upload a file to /api/v1/blobs and send its id.")
    sent: _Params = read_json(visit.body, _Call).params
    metadata = (sent.metadata or {}) | (sent.message.metadata or {})
    capability = await _capability(visit, metadata)
    fields = _content(sent.message.parts, capability if visit.principal.may_call(capability) else "")
    fields["target_capability"] = capability
    fields["task_id"] = ids.derived_id(visit.principal.name, "a2a", message.message_id)
    if message.context_id:
        fields["trace_id"] = message.context_id
    return submission_of(fields, metadata)


async def _capability(visit: Visit, metadata: dict[str, Raw]) -> str:
    for key in _NAMING_KEYS:
        if key in metadata:
            return str(convert(read_json(metadata[key], Any), CapabilityName, field=key))
    await index.refresh()
    if len(names := discovery.callable_names(visit.principal)) == 1:
        return names[0]
    raise Problem("invalid_request", "Name a skill of the extended card as `capability` in the message's `metadata`.")


def _content(parts: list[_Part], capability: str) -> dict[str, Any]:
    data = [part.data for part in parts if part.text is None]
    text = "\n".join(part.text for part in parts if part.text is not None)
    if len(data) > 1:
        raise Problem("invalid_request", "Send the payload as one data part.")
    if data:
        return {"payload": with_integers(bytes(data[0]) or b"null"), **({"context": {"text": text}} if text else {})}
    with contextlib.suppress(*documents.UNREADABLE):
        if isinstance(documents.decode(text), dict):  # from a client that can send only text, or wants exact numbers
            return {"payload": Raw(text.strip())}
    required = arguments_schema(index.policy(capability)).get("required", [])
    return {"payload": {required[0] if len(required) == 1 else "text": text}}
