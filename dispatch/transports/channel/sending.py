"""One message through one channel."""

import asyncio
import contextvars
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

from django.db.models import F
from django.db.models.functions import Now

from dispatch.models import Channel
from dispatch.rules.outcomes import Outcome
from dispatch.store import loop

if TYPE_CHECKING:
    from apprise import NotifyBase

MAX_SENDS = 64
_threads = ThreadPoolExecutor(2 * MAX_SENDS, "channel")  # a send that timed out keeps its thread a little longer


async def prepare(channel: Channel, target: str | None, named: bool = False) -> "NotifyBase | None":
    """None if the channel has no such address. Apprise is slow to load, so that happens here, off the loop."""

    def load() -> "NotifyBase | None":
        from dispatch.transports.channel import addressing, witness  # noqa: F401

        return addressing.addressed(channel.url, target, named)

    return await asyncio.get_running_loop().run_in_executor(_threads, load)


async def send(
    channel: Channel,
    plugin: "NotifyBase",
    title: str,
    body: str,
    seconds: float,
    *,
    patience: float = 1,
    objection: Callable[[], str | None] = lambda: None,
) -> Outcome:
    """`errored` and `rejected` are certain not to have arrived, now or later; any doubt is `unknown`.

    `patience` is the share of the time after which a server that has not yet been sent anything is given up.
    """
    from apprise import Apprise

    from dispatch.transports.channel.witness import Witness, current

    witness, context = Witness(objection), contextvars.Context()
    context.run(current.set, witness)
    plugin.socket_connect_timeout = plugin.socket_read_timeout = seconds + 1

    def notify() -> bool:
        return bool(Apprise(plugin).notify(body, " ".join(title.split()), body_format="text"))

    sending = asyncio.get_running_loop().run_in_executor(_threads, context.run, notify)
    try:
        await asyncio.wait([sending], timeout=seconds * patience)
        if not sending.done() and not witness.stop(only_if_unsent=True):
            await asyncio.wait([sending], timeout=seconds * (1 - patience))
        if not sending.done():
            outcome = witness.failure("No answer in time")
        elif not sending.exception() and sending.result():
            outcome = Outcome("succeeded")
        else:
            outcome = witness.failure("The connection failed or was lost")
    finally:
        witness.stop()
        sending.cancel()
    if outcome.kind != "rejected" and (outcome.error or channel.failures):
        loop.spawn(loop.Guarded(lambda: loop.in_thread(_note_health, channel.name, outcome.error))())
    return outcome


def _note_health(name: str, error: str | None) -> None:
    channel = Channel.objects.filter(name=name)
    if error is None:
        channel.update(failures=0, error=None)
    else:
        channel.update(failures=F("failures") + 1, failed_at=Now(), error=error)
