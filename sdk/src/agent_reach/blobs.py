"""Values too large for a task travel as blobs. `{"$blob": ID}` stands for the JSON value that the blob holds."""

from collections.abc import Callable
from typing import Any

from msgspec import Raw

from agent_reach import values
from agent_reach.connection import Connection, segment
from agent_reach.errors import from_problem

MAX_BLOB_BYTES = 32 * 2**20
MAX_BODY_BYTES = 2**20  # a payload or a result
REFERENCE_BYTES = 64


async def upload(connection: Connection, data: bytes) -> str:
    if len(data) > MAX_BLOB_BYTES:
        detail = f"A value of {len(data):,} bytes is over the 32 MiB that a blob holds; pass a link to it instead."
        raise from_problem({"status": 413, "code": "too_large", "detail": detail})
    reply = await connection.request("POST", "/blobs", data, headers={"Content-Type": "application/octet-stream"})
    return str(reply.json()["blob_id"])


async def download(connection: Connection, blob_id: str) -> bytes:
    return (await connection.request("GET", f"/blobs/{segment(blob_id)}")).body


async def whole(connection: Connection, text: bytes, limit: int) -> Raw:
    """The JSON text itself if it fits, else a reference to it."""
    return Raw(text if len(text) <= limit else values.encode({"$blob": await upload(connection, text)}))


async def by_field(connection: Connection, payload: dict[str, Any]) -> Raw:
    """Moves out the largest fields only, so that the service can still check and deduplicate by the others."""
    text = values.encode(payload)
    excess = len(text) - MAX_BODY_BYTES
    if excess <= 0:
        return Raw(text)
    fields = {name: Raw(values.encode(value)) for name, value in payload.items()}
    for name, field in sorted(fields.items(), key=lambda item: -len(item[1])):
        if excess <= 0 or len(field) < 1024:
            break
        fields[name] = await whole(connection, bytes(field), 0)
        excess -= len(field) - REFERENCE_BYTES
    return Raw(values.encode(fields))


def is_reference(value: Any) -> bool:
    return type(value) is dict and len(value) == 1 and isinstance(value.get("$blob"), str)


async def resolve(connection: Connection, value: Any, decode: Callable[[bytes], Any] = values.decode) -> Any:
    return decode(await download(connection, value["$blob"])) if is_reference(value) else value


async def resolve_fields(
    connection: Connection, fields: dict[str, Any], decode: Callable[[bytes], Any] = values.decode
) -> dict[str, Any]:
    for name, field in fields.items():
        if is_reference(field):
            fields[name] = await resolve(connection, field, decode)
    return fields
