from datetime import datetime
from typing import Any, Literal, TypeVar, overload

from msgspec import Struct

from agent_reach.errors import NoResult, TaskFailed, TaskUnfinished

T = TypeVar("T")
Status = Literal["pending", "running", "retry", "manual", "succeeded", "failed", "cancelled"]


class Attempt(Struct, kw_only=True):
    attempt_id: str
    agent_id: str
    outcome: str | None = None
    error: str | None = None
    started_at: datetime | None = None
    finished_at: datetime | None = None
    candidates: list[dict[str, Any]] = []


class Task(Struct, kw_only=True):
    """A task as it stood when it was read. Of another principal's duplicate, only the id and status are known."""

    task_id: str
    status: Status
    target_capability: str | None = None
    reason: str | None = None
    result: Any = None
    error: str | None = None
    effect_possible: bool = False
    retry_count: int = 0
    agent_id: str | None = None
    source: str | None = None
    trace_id: str | None = None
    parent_task_id: str | None = None
    depth: int = 0
    path: list[str] = []
    created_at: datetime | None = None
    finished_at: datetime | None = None
    attempts: list[Attempt] = []

    @property
    def done(self) -> bool:
        """Whether the status is final. A `manual` task is not done: an operator may yet settle it."""
        return self.status in ("succeeded", "failed", "cancelled")

    @overload
    def unwrap(self) -> Any: ...
    @overload
    def unwrap(self, kind: type[T]) -> T: ...
    def unwrap(self, kind: Any = None) -> Any:
        """The result, as a pydantic model or other type if one is given. Raises unless the task succeeded."""
        if self.status != "succeeded":
            raise TaskFailed(self) if self.done else TaskUnfinished(self)
        if self.reason == "result_not_kept" or self.target_capability is None:
            raise NoResult(self)
        if kind is None:
            return self.result
        from pydantic import TypeAdapter  # Slow to import, and most callers never need it.

        return TypeAdapter(kind).validate_python(self.result, strict=False)
