"""What the SDK raises, and what a handler raises to say that it did nothing."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from agent_reach.task import Task


class ReachError(Exception):
    """`task_id` is set when the error concerns a submission, so that it can be looked up or repeated."""

    task_id: str | None = None


class NotJSON(ReachError, TypeError, ValueError):
    """A value has no JSON form. Nothing was sent."""


class BadSignature(ReachError):
    """A request was not signed by the service, or was signed too long ago."""


class Unavailable(ReachError):
    """The service gave no usable answer in time. A submission may have been stored all the same."""


class ApiError(ReachError):
    """The service refused a request. `problem` is its whole answer."""

    def __init__(self, problem: dict[str, Any]) -> None:
        super().__init__(problem)
        self.problem = problem
        self.status: int = problem["status"]
        self.code: str = problem["code"]
        self.detail: str = problem["detail"]

    def __str__(self) -> str:
        return f"{self.detail} ({self.code})"


class Unauthenticated(ApiError):
    """The key is unknown, revoked or expired."""


class NotAllowed(ApiError):
    """The key's allow-lists or tenant do not cover this."""


class NotFound(ApiError):
    """It does not exist, or belongs to someone else."""


class Conflict(ApiError):
    """The id names a different request, or the task has moved on."""


class TooLarge(ApiError):
    """A size limit was passed."""


class InvalidRequest(ApiError):
    """The request cannot be accepted as it is."""


class CapabilityNotFound(InvalidRequest):
    """No agent has ever offered this capability."""


class PayloadInvalid(InvalidRequest):
    """The payload does not fit the schema. `problem["errors"]` lists the fields."""


class RateLimited(ApiError):
    """The key stayed over its submit limit for longer than the client would wait."""


class TaskError(ReachError):
    def __init__(self, task: "Task") -> None:
        super().__init__(task)
        self.task, self.task_id = task, task.task_id

    def __str__(self) -> str:
        task = self.task
        reason = f" ({task.reason})" if task.reason else ""
        return f"Task {task.task_id} is {task.status}{reason}" + (f": {task.error}" if task.error else ".")


class TaskFailed(TaskError):
    """The task failed or was cancelled."""


class TaskUnfinished(TaskError):
    """The task waits, runs or is with an operator. It may still succeed."""


class NoResult(TaskError):
    """The task succeeded, but its result was too large to keep, or belongs to another principal."""

    def __str__(self) -> str:
        why = self.task.error or "Another principal sent this work first, and only it sees the result."
        return f"Task {self.task_id} succeeded, but has no result to give. {why}"


class Retry(Exception):
    """Raised by a handler: nothing was done, and another attempt may succeed."""


class Reject(Exception):
    """Raised by a handler: nothing was done, and no attempt will succeed."""


_BY_CODE: dict[str, type[ApiError]] = {"capability_not_found": CapabilityNotFound, "payload_invalid": PayloadInvalid}
_BY_STATUS: dict[int, type[ApiError]] = {
    400: InvalidRequest,
    401: Unauthenticated,
    403: NotAllowed,
    404: NotFound,
    409: Conflict,
    413: TooLarge,
    422: InvalidRequest,
    429: RateLimited,
}


def from_problem(problem: dict[str, Any]) -> ApiError:
    return (_BY_CODE.get(problem["code"]) or _BY_STATUS.get(problem["status"], ApiError))(problem)
