"""Standard Webhooks signatures."""

import base64
import hmac
import time
from collections.abc import Mapping

from agent_reach.errors import BadSignature

TOLERANCE_SECONDS = 300


def verify_signature(secret: str, body: bytes, headers: Mapping[str, str], now: float | None = None) -> None:
    """Raises BadSignature unless the service signed exactly these bytes within five minutes of `now`."""
    sent = {name.lower(): value for name, value in headers.items()}
    message_id, timestamp = sent.get("webhook-id", ""), sent.get("webhook-timestamp", "")
    key = base64.b64decode(secret.removeprefix("whsec_") + "==")
    expected = b"v1," + base64.b64encode(hmac.digest(key, f"{message_id}.{timestamp}.".encode() + body, "sha256"))
    if not any(hmac.compare_digest(expected, one) for one in sent.get("webhook-signature", "").encode().split()):
        raise BadSignature("The signature is missing or does not match.")
    if abs((now or time.time()) - int(timestamp)) > TOLERANCE_SECONDS:
        raise BadSignature("The signature's timestamp is more than five minutes off.")
