"""Steady traffic, with a few tasks that will need an operator."""

import asyncio
import contextlib
import math
import random
import time
from collections.abc import Callable
from dataclasses import dataclass

from reach_site.demo.client import Client, Json, Refused

MESSAGES = [
    "The screen arrived cracked. Can you replace it?",
    "My parcel has not arrived and it is a week late.",
    "I was charged twice. Please write to customer@example.com.",
    "Do you ship to Norway?",
    "What are your opening hours?",
    "我的包裹还没到，请帮我查一下。",
    "收到的耳机是坏的。",
]
TEXTS = [
    "Returns fell by a fifth after the packaging changed. Most remaining cases concern glassware.",
    "The night shift cleared the warehouse backlog. Two carriers still report delays in the north.",
    "Search now answers in half the time. The gain came from caching the catalogue.",
    "本周客服工单减少了一成。多数问题与物流延误有关。",
]


def _order(series: str = "A") -> str:
    return f"{series}-{random.randrange(100_000, 1_000_000)}"


@dataclass
class Stream:
    principal: str
    capability: str
    every_seconds: float
    payload: Callable[[], Json]

    async def run(self, client: Client) -> None:
        """The first task goes at once, so that every kind of failure is there to see from the start."""
        while True:
            with contextlib.suppress(Refused):  # The audit log shows refusals that a visitor's changes cause.
                await client.submit(self.capability, self.payload(), context={"locale": "en-GB", "via": self.principal})
            tide = 1 + 0.4 * math.sin(time.time() / 45)
            await asyncio.sleep(self.every_seconds * tide * random.uniform(0.3, 1.7))


STREAMS = [
    Stream("web-shop", "intent.analyse", 0.5, lambda: {"message": random.choice(MESSAGES), "order": _order()}),
    Stream("reporting", "text.summarise", 0.25, lambda: {"text": random.choice(TEXTS)}),
    Stream("reporting", "text.keywords", 6, lambda: {"text": random.choice(TEXTS)}),
    Stream("back-office", "invoice.extract", 3, lambda: {"file": f"{_order()}.pdf"}),
    # In turn: rejected, outcome_unknown, attempts_exhausted, needs_approval, no_agent.
    Stream("web-shop", "intent.analyse", 60, lambda: {"message": MESSAGES[0], "order": _order("OLD")}),
    Stream("web-shop", "intent.analyse", 240, lambda: {"message": MESSAGES[1], "order": _order("INTL")}),
    Stream("back-office", "invoice.extract", 180, lambda: {"file": f"{_order()}.tiff"}),
    Stream("back-office", "refund.issue", 150, lambda: {"order": _order(), "amount": random.randrange(5, 300)}),
    Stream("back-office", "contract.review", 300, lambda: {"file": f"{_order('C')}.pdf"}),
]
