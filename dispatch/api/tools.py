"""Runs a model's tool call."""

import msgspec

from dispatch.api.messages import Request, Response
from dispatch.api.routes import route
from dispatch.api.tasks import Waiting, submit_task
from dispatch.rules.requests import Submission
from dispatch.rules.values import CapabilityName, convert
from dispatch.services import discovery
from dispatch.services.task_views import TaskView


@route("POST", "tools/<name>", who="key", returns=TaskView, status=201, body_schema=dict)
async def call_tool(request: Request, name: str, body: msgspec.Raw, query: Waiting) -> Response:
    """Submit a task by the name that `GET /capabilities?format=` gave its capability. The body is the payload."""
    capability = await discovery.capability_of_tool(request.principal, convert(name, CapabilityName, field="name"))
    return await submit_task(request, Submission(target_capability=capability, payload=body), query)
