"""`/mcp`: the key's capabilities as tools."""

from typing import Any

import msgspec
from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from msgspec import Raw

from dispatch.api.doors import mcp_tools
from dispatch.api.doors.visit import View, Visit, submission_of
from dispatch.api.handler import as_problem
from dispatch.api.messages import Receive, Scope, Send
from dispatch.api.routes import read_json
from dispatch.rules import tool_names
from dispatch.rules.values import Name, Strict, convert
from dispatch.services import discovery
from dispatch.store.index import index

_INSTRUCTIONS = (
    "Each tool hands a task to one of the team's agents. If a reply says that the task is not finished, "
    f"do not call the tool again: follow the task with {tool_names.GET_TASK}."
)


class _Params(msgspec.Struct):
    arguments: Raw = Raw(b"null")
    meta: dict[str, Raw] | None = msgspec.field(default=None, name="_meta")


class _Call(msgspec.Struct):
    params: _Params


class _OneTask(Strict):
    task_id: Name


async def _list_tools(context: ServerRequestContext[Any], params: object) -> types.ListToolsResult:
    """In one page, since some hosts read no further."""
    await index.refresh()
    names = discovery.callable_names(_visit(context).principal)
    tools = [mcp_tools.describe(name, index.policies[name]) for name in names]
    return types.ListToolsResult(tools=[*tools, *mcp_tools.TASK_TOOLS])


async def _call_tool(context: ServerRequestContext[Any], params: types.CallToolRequestParams) -> types.CallToolResult:
    visit = _visit(context)
    try:
        if params.name == tool_names.CANCEL_TASK:
            return mcp_tools.state_result(await visit.cancel(convert(params.arguments, _OneTask).task_id))
        if params.name == tool_names.GET_TASK:
            return mcp_tools.task_result(await visit.get(convert(params.arguments, _OneTask).task_id, visit.wait))
        return mcp_tools.task_result(await _submit(visit, params.name))
    except Exception as error:
        return mcp_tools.problem_result(await as_problem(error, visit.request))


async def _submit(visit: Visit, tool: str) -> View:
    is_own_name = tool_names.for_mcp(tool) == tool
    capability = tool if is_own_name else await discovery.capability_of_tool(visit.principal, tool)
    sent: _Params = read_json(visit.body, _Call).params
    payload = {} if sent.arguments == Raw(b"null") else sent.arguments
    return await visit.submit(
        submission_of({"target_capability": capability, "payload": payload}, sent.meta or {}), visit.wait
    )


def _visit(context: ServerRequestContext[Any]) -> Visit:
    assert context.request is not None
    visit: Visit = context.request.scope["visit"]
    return visit


_server = Server(
    "agent-reach",
    version="1",
    instructions=_INSTRUCTIONS,
    on_list_tools=_list_tools,
    on_call_tool=_call_tool,
    get_tool_input_schema=lambda name: None,  # or every call would list all tools; intake checks the arguments
)


async def application(scope: Scope, receive: Receive, send: Send) -> None:
    """Nothing outlives the request, so any web process can take the next one. The host and key are already checked."""
    manager = StreamableHTTPSessionManager(_server, json_response=True, stateless=True, json_cancel_on_disconnect=True)
    async with manager.run():
        await manager.handle_request(scope, receive, send)
