"""Deliveries that arrive over HTTP, answered so that the service's outcome table reads them rightly."""

import asyncio
from collections import OrderedDict
from collections.abc import Awaitable, Callable, MutableMapping
from typing import Any

import msgspec

from agent_reach import blobs, values
from agent_reach.delivery import Delivery
from agent_reach.errors import BadSignature
from agent_reach.serving.progress import SILENCE_MS
from agent_reach.serving.receipts import Receipt
from agent_reach.serving.runtime import Runtime
from agent_reach.signatures import verify_signature

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
Answer = tuple[int, Any]

MAX_DELIVERY_BYTES = 4 * 2**20
LONGEST_HOLD = 1.0
_read_delivery = msgspec.json.Decoder(Delivery, float_hook=float).decode


class Door:
    def __init__(self) -> None:
        self.runtime: Runtime | None = None
        self._seen: OrderedDict[str, float] = OrderedDict()  # attempts that could still start, and until when

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        status, value = await self._answer(scope, receive)
        body = values.encode(value)
        headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
        if status in (429, 503):
            headers.append((b"retry-after", b"1"))
        await send({"type": "http.response.start", "status": status, "headers": headers})
        await send({"type": "http.response.body", "body": body})

    async def _answer(self, scope: Message, receive: Receive) -> Answer:
        if scope["method"] != "POST":
            return 405, {"error": "Deliveries are POSTed."}
        body = await _read_body(receive)
        if body is None:
            return 413, {"error": "The delivery is cut short, or over 4 MiB.", "retryable": True}
        runtime = self.runtime
        if not (runtime and runtime.presence.signing_secret):
            return 503, {"error": "The agent is not registered. If it is mounted, run `agent.lifespan` in the app."}
        now = runtime.presence.now()
        try:
            headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
            verify_signature(runtime.presence.signing_secret, body, headers, now)
            delivery = _read_delivery(body)
        except BadSignature as error:
            return 401, {"error": str(error)}
        except ValueError as error:
            return 400, {"error": f"This is not a delivery: {error}"}
        if self._was_seen(delivery, now):
            return 500, {"error": "This attempt was received before, and is not run again."}
        if runtime.busy >= runtime.capacity:
            return 429, {"error": "Every slot is taken."}
        self._seen[delivery.attempt_id] = delivery.start_before.timestamp()
        return await _execute(runtime, delivery, receive)

    def _was_seen(self, delivery: Delivery, now: float) -> bool:
        while self._seen and next(iter(self._seen.values())) < now - 5:
            self._seen.popitem(last=False)
        return delivery.attempt_id in self._seen


async def _read_body(receive: Receive) -> bytes | None:
    body = bytearray()
    while True:
        message = await receive()
        body += message.get("body", b"")
        if message["type"] == "http.disconnect" or len(body) > MAX_DELIVERY_BYTES:
            return None
        if not message.get("more_body"):
            return bytes(body)


async def _execute(runtime: Runtime, delivery: Delivery, receive: Receive) -> Answer:
    """A quick outcome goes in the reply. A slow or large one, or one that nobody waits for, goes in a receipt."""
    execution, outcome = runtime.begin(delivery)
    timeout_ms = execution.tool and execution.tool.timeout_ms
    hold = min(LONGEST_HOLD, timeout_ms / 2000) if timeout_ms else LONGEST_HOLD
    hung_up = asyncio.ensure_future(receive())
    in_reply = False
    try:
        await asyncio.wait((outcome, hung_up), timeout=hold, return_when=asyncio.FIRST_COMPLETED)
        in_reply = outcome.done() and not hung_up.done() and len(outcome.result().result) <= blobs.MAX_BODY_BYTES
    finally:
        hung_up.cancel()
        if not in_reply:
            runtime.answer_by_receipt(execution, outcome)
    return _as_reply(outcome.result()) if in_reply else (202, {"timeout_ms": SILENCE_MS})


def _as_reply(receipt: Receipt) -> Answer:
    if receipt.status == "succeeded":
        return 200, receipt.result
    if receipt.status == "unknown":
        return 500, {"error": receipt.error}
    return 500 if receipt.retryable else 422, {"error": receipt.error, "retryable": receipt.retryable}
