"""What the MCP and A2A doors share."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from msgspec import Raw

from dispatch.api.messages import Request
from dispatch.api.routes import read_json
from dispatch.models import Principal
from dispatch.rules import documents
from dispatch.rules.problems import Problem
from dispatch.rules.remote_skills import TASK_KEY
from dispatch.rules.requests import Submission
from dispatch.rules.task import Task
from dispatch.rules.tracing import trace_id_of
from dispatch.services import tasks
from dispatch.services.task_views import TaskGlimpse, TaskView

DEFAULT_WAIT_SECONDS = 30  # well within the 60 s after which common clients and proxies give up
View = TaskView | TaskGlimpse


class Visit(NamedTuple):
    """One authenticated request. Payloads are cut from `body`, because the libraries round numbers as they parse."""

    request: Request
    body: bytes
    wait: float

    @property
    def principal(self) -> Principal:
        return self.request.principal

    async def submit(self, submission: Submission, wait: float) -> View:
        trace_id = trace_id_of(self.request.header(b"traceparent"))
        return await self.show((await tasks.submit_and_wait(self.principal, submission, wait, trace_id)).task)

    async def get(self, task_id: str, wait: float = 0) -> View:
        task = await tasks.get(self.principal, task_id, wait)
        await self.request.authenticate()  # the key may have been revoked during the wait
        return await self.show(task)

    async def cancel(self, task_id: str) -> View:
        return await self.show(await tasks.cancel(self.principal, task_id))

    async def show(self, task: Task) -> View:
        return await tasks.present(self.principal, task)


def submission_of(fields: Mapping[str, Any], metadata: Mapping[str, Raw]) -> Submission:
    """Checked like a REST body. `fields` win over those that the metadata gives."""
    if not (given := bytes(metadata.get(TASK_KEY, b"{}"))).startswith(b"{"):
        raise Problem("invalid_request", f"`{TASK_KEY}` must be an object of a task's fields.")
    further = read_json(given, dict[str, Raw])
    submission: Submission = read_json(documents.encode(further | dict(fields)), Submission)
    return submission


def state_of(view: View) -> dict[str, Any]:
    fields = ("task_id", "status", "reason", "error", "effect_possible", "trace_id")
    return {field: value for field in fields if (value := getattr(view, field, None)) is not None}


def explain(view: View) -> str:
    """Where a task stands, for a model or a person."""
    state = state_of(view)
    how = "waiting for a human operator" if view.status == "manual" else view.status
    sentences = [f"Task {view.task_id} is {how}" + (f" ({state['reason']})." if "reason" in state else ".")]
    if isinstance(view, TaskGlimpse):
        sentences.append("Another caller sent the same work first, and only it sees the result.")
    if state.get("effect_possible") and view.status != "succeeded":
        sentences.append("Its action may already have taken effect.")
    if "error" in state:
        sentences.append(f"Error: {state['error']}")
    return " ".join(sentences)
