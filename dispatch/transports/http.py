"""An agent with an endpoint: a signed POST of the envelope."""

import functools
from datetime import datetime
from urllib.parse import quote

from standardwebhooks import Webhook

from dispatch.rules import documents
from dispatch.rules.outcomes import Outcome
from dispatch.rules.tracing import traceparent
from dispatch.transports.delivery import Delivery, envelope
from dispatch.transports.posting import post

_signer = functools.lru_cache(maxsize=16384)(Webhook)


def common_headers(delivery: Delivery) -> dict[str, str]:
    request = delivery.task.request
    return {
        "Idempotency-Key": quote(request.task_id, safe=":@"),
        "traceparent": traceparent(request.trace_id, delivery.attempt.attempt_id),
    }


def signature_headers(secret: str, attempt_id: str, at: datetime, body: bytes) -> dict[str, str]:
    return {
        "webhook-id": attempt_id,
        "webhook-timestamp": str(int(at.timestamp())),
        "webhook-signature": _signer(secret).sign(attempt_id, at, body),
    }


async def deliver(delivery: Delivery) -> Outcome:
    attempt = delivery.attempt
    body = documents.encode(envelope(delivery.task, attempt))
    signature = signature_headers(delivery.agent.signing_secret or "", attempt.attempt_id, attempt.started_at, body)
    return await post(delivery, body, common_headers(delivery) | signature)
