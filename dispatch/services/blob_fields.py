"""Payload fields that travel as `{"$blob": ID}` are checked against the schema as what they stand for."""

from typing import Any

from dispatch.models import Principal
from dispatch.rules import documents
from dispatch.rules.problems import Problem
from dispatch.rules.values import MAX_BLOB_BYTES
from dispatch.services import blobs
from dispatch.store.loop import in_thread

# Only a schema with this keyword says that the capability's agents resolve references.
KEYWORD = "x-blob-fields"
MAX_FIELDS = 32


async def in_place(principal: Principal, schema: dict[str, Any] | None, payload: dict[str, Any]) -> dict[str, Any]:
    """The payload as its agent will see it."""
    if not schema or schema.get(KEYWORD) is not True:
        return payload
    references = {
        name: value["$blob"]
        for name, value in payload.items()
        if type(value) is dict and len(value) == 1 and isinstance(value.get("$blob"), str)
    }
    return payload | await in_thread(_load, principal, references) if references else payload


def _load(principal: Principal, references: dict[str, str]) -> dict[str, Any]:
    if len(references) > MAX_FIELDS:
        raise Problem("too_large", f"At most {MAX_FIELDS} fields of a payload may be blob references.")
    values, room = {}, MAX_BLOB_BYTES
    for name, blob_id in references.items():
        try:
            content = blobs.download(principal, blob_id).content
            if (room := room - len(content)) >= 0:
                values[name] = documents.decode(content)
        except (Problem, *documents.UNREADABLE):
            raise Problem(
                "invalid_request", f"`payload.{name}` must refer to a blob of yours that holds JSON."
            ) from None
        if room < 0:
            raise Problem("too_large", "The blobs that stand for payload fields may hold 32 MiB together.")
    return values
