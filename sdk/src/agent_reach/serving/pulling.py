"""Claiming deliveries, for an agent with no open port."""

import asyncio
import contextlib
import time
import uuid

import msgspec

from agent_reach.connection import log, pauses
from agent_reach.delivery import Delivery
from agent_reach.errors import NotFound, ReachError
from agent_reach.serving.progress import SILENCE_MS
from agent_reach.serving.runtime import Runtime

WAIT_SECONDS = 25
MAX_CLAIM = 100


class _Claimed(msgspec.Struct):
    items: list[Delivery]


_read_claimed = msgspec.json.Decoder(_Claimed, float_hook=float).decode


async def pull(runtime: Runtime) -> None:
    """Claims as much as there is room for, until it is cancelled."""
    while True:
        while runtime.busy >= runtime.capacity:
            runtime.freed.clear()
            await runtime.freed.wait()
        # Until its answer is read, a claim keeps its id: the service may have handed over deliveries already.
        claim_id = uuid.uuid4().hex
        try:
            await _claim_until_answered(runtime, claim_id)
        except asyncio.CancelledError:
            with contextlib.suppress(ReachError):
                await _claim(runtime, claim_id, wait=0)
            raise


async def _claim_until_answered(runtime: Runtime, claim_id: str) -> None:
    for tries, pause in enumerate(pauses()):
        try:
            return await _claim(runtime, claim_id, WAIT_SECONDS)
        except (ReachError, msgspec.DecodeError) as error:
            if tries == 2:
                log.warning("Agent %s cannot claim work, and keeps trying: %s", runtime.presence.agent_id, error)
            if isinstance(error, NotFound):
                with contextlib.suppress(ReachError):
                    await runtime.presence.register()
        await asyncio.sleep(pause)


async def _claim(runtime: Runtime, claim_id: str, wait: float) -> None:
    room = min(runtime.capacity - runtime.busy, MAX_CLAIM)
    query = {"max": room, "claim_id": claim_id, "timeout_ms": SILENCE_MS}
    path = f"{runtime.presence.path}/claim"
    reply = await runtime.connection.request("POST", path, query=query, wait_until=time.monotonic() + wait)
    for delivery in _read_claimed(reply.body).items:
        runtime.answer_by_receipt(*runtime.begin(delivery))
