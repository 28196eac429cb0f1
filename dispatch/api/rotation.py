from typing import Any

from dispatch.api.messages import Request
from dispatch.api.principals import NewKey
from dispatch.api.routes import Serial, route
from dispatch.models import ApiKey
from dispatch.rules.values import Seconds, convert
from dispatch.services import access, rotation


class Rotation(NewKey, kw_only=True):
    """The old key works on for `grace_seconds`; `expires_at` is the new key's."""

    grace_seconds: Seconds = 3600


@route("POST", "principals/<name>/keys/<int:key_id>/rotate", who="admin", status=201)
def rotate_key(request: Request, name: str, key_id: int, body: Rotation) -> dict[str, Any]:
    """Replace a key. The new one is shown only in this reply."""
    key_id = convert(key_id, Serial, field="key_id")
    key = rotation.rotate_key(request.principal.name, name, key_id, body.grace_seconds, body.expires_at)
    return {"key": key, **access.describe_key(ApiKey.objects.get(digest=access.key_digest(key)))}
