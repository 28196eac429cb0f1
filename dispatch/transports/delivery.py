"""What every transport is given."""

from collections.abc import Callable
from typing import Any

from msgspec import Raw, Struct

from dispatch.models import Agent
from dispatch.rules.documents import raw
from dispatch.rules.policy import Policy
from dispatch.rules.task import Attempt, Task


class Withheld(Exception):
    """We may no longer send the request, and have sent nothing."""


class Delivery(Struct, gc=False):
    """A transport returns an `Outcome`, or raises; the courier holds it to the policy's timeout.

    It must call `commit_to_send` once connected, just before it writes what could have an effect. An error or a
    timeout before that call is `refused`, and after it `unknown`.
    """

    task: Task
    attempt: Attempt
    agent: Agent
    policy: Policy
    objection: Callable[["Delivery"], str | None]
    worker_id: int
    sent: bool = False

    def commit_to_send(self) -> None:
        if not self.sent and (why := self.objection(self)):
            raise Withheld(why)
        self.sent = True


def envelope(task: Task, attempt: Attempt) -> dict[str, Any]:
    request, state = task.request, task.state
    return {
        "task_id": request.task_id,
        "attempt_id": attempt.attempt_id,
        "source": request.source,
        "tenant": request.tenant,
        "target_capability": state.capability,
        "version": state.version,
        "payload": Raw(request.payload),
        "context": raw(request.context),
        "metadata": raw(request.metadata),
        "trace_id": request.trace_id,
        "retry_count": state.retry_count,
        "depth": request.depth,
        "path": request.path,
        "created_at": request.created_at,
        "deadline": state.deadline,
        "start_before": attempt.start_before,
    }
