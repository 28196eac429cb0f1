from contextvars import ContextVar
from datetime import datetime
from typing import Any

from msgspec import Raw, Struct, field


class Delivery(Struct, kw_only=True):
    """One attempt at a task, as its handler sees it."""

    task_id: str
    attempt_id: str
    target_capability: str
    payload_json: Raw = field(name="payload")
    start_before: datetime
    trace_id: str
    source: str
    tenant: str | None = None
    version: str | None = None
    context: Any = None
    metadata: Any = None
    retry_count: int = 0
    depth: int = 0
    path: list[str] = []
    created_at: datetime | None = None
    deadline: datetime | None = None
    cancelled: bool = False  # Becomes true while the handler runs, once nobody wants the result.

    def __post_init__(self) -> None:
        self.context, self.metadata = self.context or {}, self.metadata or {}


handling: ContextVar[Delivery | None] = ContextVar("agent_reach.handling", default=None)


def current_task() -> Delivery:
    """The delivery that the calling handler is working on."""
    if current := handling.get():
        return current
    raise LookupError(
        "current_task() works only inside a handler. In a thread of your own, use contextvars.copy_context().run."
    )
