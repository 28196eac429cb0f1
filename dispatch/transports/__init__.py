"""How a task reaches an agent. Each kind of agent but `pull` has a module here, with `deliver`."""

import functools
import importlib
from collections.abc import Awaitable, Callable

from dispatch.rules.outcomes import Outcome
from dispatch.transports.delivery import Delivery

Deliver = Callable[[Delivery], Awaitable[Outcome]]


@functools.cache
def for_kind(kind: str) -> Deliver:
    """Imports on first use, because the protocols' libraries are large."""
    deliver: Deliver = importlib.import_module(f"{__name__}.{kind}").deliver
    return deliver
