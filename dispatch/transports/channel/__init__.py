"""Serves `notify.send`: one attempt walks the channels in order, and reports each step."""

import asyncio
import functools
from typing import TYPE_CHECKING

import msgspec

from dispatch.models import Channel
from dispatch.rules import documents
from dispatch.rules.access import allows
from dispatch.rules.notifications import CAPABILITY, Notification, in_order
from dispatch.rules.outcomes import Outcome
from dispatch.rules.values import invalid
from dispatch.store import clock, loop
from dispatch.store.database import UNAVAILABLE
from dispatch.store.index import index
from dispatch.transports.channel import sending
from dispatch.transports.delivery import Delivery

if TYPE_CHECKING:
    from apprise import NotifyBase

_OWN_SHARE = 0.9  # of the attempt's time: the walk ends itself, so that its steps are not lost
Step = dict[str, str | None]


async def deliver(delivery: Delivery) -> Outcome:
    now = asyncio.get_running_loop().time
    ends_at = now() + delivery.policy.timeout_ms / 1000 * _OWN_SHARE
    try:
        message = msgspec.json.decode(delivery.task.request.payload, type=Notification)
    except msgspec.ValidationError as error:
        return Outcome("rejected", error=invalid(error, "payload").detail)
    try:
        # A first send loads Apprise. With too little time left after that, it would only end in doubt.
        async with asyncio.timeout((ends_at - now()) / 3):
            channels = await loop.in_thread(Channel.objects.in_bulk)
            names = in_order(channels, index.settings.channel_priority, message.channel)
            plugins = {name: await _prepare(channels[name], message) for name in names}
    except (TimeoutError, *UNAVAILABLE):
        return Outcome("refused", error="The channels could not be loaded in time.", cause="us")
    if message.channel is not None and message.channel not in channels:
        return Outcome("rejected", error=f"No channel is named `{message.channel}`; use {', '.join(names)}.")
    may_move_on = allows(tuple(index.settings.fallback_allowlist), CAPABILITY)
    usable = [name for name in names if plugins[name] and not channels[name].is_skipped(index.settings, clock.now())]
    steps: list[Step] = []
    for name in names:
        if (plugin := plugins[name]) is None or name not in usable:
            steps.append({"channel": name, "outcome": "no_address" if plugin is None else "unhealthy", "error": None})
            continue
        delivery.commit_to_send()
        outcome = await sending.send(
            channels[name],
            plugin,
            message.title,
            message.content,
            ends_at - now(),
            patience=0.5 if may_move_on and name != usable[-1] else 1,
            objection=functools.partial(delivery.objection, delivery),
        )
        steps.append({"channel": name, "outcome": outcome.kind, "error": outcome.error})
        if outcome.kind in ("succeeded", "unknown") or not may_move_on or now() >= ends_at:
            break
        delivery.sent = False  # nothing has arrived so far
    return _summed_up(steps)


async def _prepare(channel: Channel, message: Notification) -> "NotifyBase | None":
    address, listed = message.address_on(channel.name), isinstance(message.target, dict)
    if listed and address is None:
        return None
    return await sending.prepare(channel, address, named=listed or message.channel == channel.name)


def _summed_up(steps: list[Step]) -> Outcome:
    kinds = {step["outcome"] for step in steps}
    if "succeeded" in kinds:
        return Outcome("succeeded", result=documents.encode({"channel": steps[-1]["channel"], "steps": steps}).decode())
    error = "; ".join(": ".join(filter(None, step.values())) for step in steps) or "There is no channel."
    if "unknown" in kinds:
        return Outcome("unknown", error=error)
    if "errored" in kinds:
        return Outcome("errored", error=error)
    return Outcome("refused" if "unhealthy" in kinds and "rejected" not in kinds else "rejected", error=error)
