"""An agent with an endpoint: a signed POST of the envelope."""

import functools
from urllib.parse import quote

from standardwebhooks import Webhook

from dispatch.rules import documents
from dispatch.rules.outcomes import Outcome
from dispatch.rules.tracing import traceparent
from dispatch.transports import client
from dispatch.transports.delivery import Delivery, envelope

_signer = functools.lru_cache(maxsize=16384)(Webhook)


def common_headers(delivery: Delivery) -> dict[str, str]:
    request = delivery.task.request
    return {
        "Content-Type": "application/json",
        "Idempotency-Key": quote(request.task_id, safe=":@"),
        "traceparent": traceparent(request.trace_id, delivery.attempt.attempt_id),
    }


async def deliver(delivery: Delivery) -> Outcome:
    attempt = delivery.attempt
    body = documents.encode(envelope(delivery.task, attempt))
    headers = common_headers(delivery)
    headers["webhook-id"] = attempt.attempt_id
    headers["webhook-timestamp"] = str(int(attempt.started_at.timestamp()))
    headers["webhook-signature"] = _signer(delivery.agent.signing_secret).sign(
        attempt.attempt_id, attempt.started_at, body
    )
    return await client.post(delivery, body, headers)
