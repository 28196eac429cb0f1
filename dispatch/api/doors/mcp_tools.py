"""Capabilities, tasks and problems in MCP's terms."""

import contextlib
from typing import Any

import msgspec
from mcp import types

from dispatch.api.doors.visit import View, explain, state_of
from dispatch.rules import tool_definitions, tool_names
from dispatch.rules.policy import Policy
from dispatch.rules.problems import Problem
from dispatch.rules.remote_skills import TASK_KEY
from dispatch.rules.task import FINAL
from dispatch.services.task_views import TaskView

_ONE_TASK = {"type": "object", "properties": {"task_id": {"type": "string"}}, "required": ["task_id"]}
TASK_TOOLS = (
    types.Tool(
        name=tool_names.GET_TASK,
        description="Wait for a task that an earlier call left unfinished, and return its result or its state.",
        input_schema=_ONE_TASK,
        annotations=types.ToolAnnotations(read_only_hint=True),
    ),
    types.Tool(
        name=tool_names.CANCEL_TASK,
        description="Cancel a task that an earlier call left unfinished.",
        input_schema=_ONE_TASK,
        annotations=types.ToolAnnotations(read_only_hint=False, idempotent_hint=True),
    ),
)


def describe(capability: str, policy: Policy) -> types.Tool:
    return types.Tool(
        name=tool_names.for_mcp(capability),
        title=capability,
        description=tool_definitions.description(capability, policy),
        input_schema=tool_definitions.arguments_schema(policy),
        annotations=types.ToolAnnotations(read_only_hint=not policy.side_effect),
    )


def task_result(view: View) -> types.CallToolResult:
    if not (isinstance(view, TaskView) and view.status == "succeeded" and view.error is None):
        return state_result(view, is_error=view.status in ("failed", "cancelled"))
    text, value = bytes(view.result).decode(), None
    with contextlib.suppress(msgspec.ValidationError):  # a number beyond any float
        value = msgspec.json.decode(text)
    result = _result(value if isinstance(value, str) else text, value)
    result.meta = {TASK_KEY: state_of(view)}
    return result


def state_result(view: View, is_error: bool = False) -> types.CallToolResult:
    """An unfinished task is no error: a model answers an error by calling again, which would repeat the work."""
    state, text = state_of(view), explain(view)
    if view.status not in FINAL:
        state["follow_with"] = tool_names.GET_TASK
        text += f" It is not finished. Do not repeat the call: follow it with {tool_names.GET_TASK} and this task_id."
    result = _result(text, state, is_error)
    result.meta = {TASK_KEY: state}
    return result


def problem_result(problem: Problem) -> types.CallToolResult:
    """As a tool's error and not the protocol's, so that the model reads it and can mend its call."""
    return _result(f"{problem.code}: {problem.detail}", problem.document(), is_error=True)


def _result(text: str, value: Any, is_error: bool = False) -> types.CallToolResult:
    result = types.CallToolResult(content=[types.TextContent(text=text)], is_error=is_error)
    if isinstance(value, dict):  # all that older clients accept
        result.structured_content = value
    return result
