"""How a task reaches an agent. Each kind of agent but `pull` has a module here, with `deliver`."""

import asyncio
import importlib
from collections.abc import Awaitable, Callable

from dispatch.rules.outcomes import Outcome
from dispatch.transports.delivery import Delivery

Deliver = Callable[[Delivery], Awaitable[Outcome]]
_loaded: dict[str, Deliver] = {}


async def for_kind(kind: str) -> Deliver:
    """Imports on first use, and off the loop, because the protocols' libraries are large."""
    if kind not in _loaded:
        _loaded[kind] = (await asyncio.to_thread(importlib.import_module, f"{__name__}.{kind}")).deliver
    return _loaded[kind]
