"""Blobs."""

from typing import Any

from dispatch.api.messages import Request, Response
from dispatch.api.routes import route
from dispatch.rules.values import MAX_BLOB_BYTES
from dispatch.services import blobs

# The content is a stranger's and shares the console's origin, so a browser must never render it.
_INERT = (
    (b"content-disposition", b"attachment"),
    (b"x-content-type-options", b"nosniff"),
    (b"content-security-policy", b"sandbox; default-src 'none'"),
)


@route("POST", "blobs", who="key", status=201, max_body=MAX_BLOB_BYTES)
def upload_blob(request: Request, body: bytes) -> dict[str, Any]:
    """Store up to 32 MiB. Name the id in a payload or a context, and that task's agents may read it."""
    content_type = request.header(b"content-type")[:200] or "application/octet-stream"
    return {"blob_id": blobs.upload(request.principal, body, content_type), "size": len(body)}


@route("GET", "blobs/<blob_id>", who="key")
def download_blob(request: Request, blob_id: str) -> Response:
    """Read a blob that this principal uploaded, or that is named in a task given to its agent."""
    blob = blobs.download(request.principal, blob_id)
    return Response(bytes(blob.content), 200, blob.content_type, _INERT)
