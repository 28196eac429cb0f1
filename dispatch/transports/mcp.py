"""An MCP server over streamable HTTP. Each delivery has a session of its own, so callers share no server state."""

import asyncio
import contextlib
import json
from collections.abc import AsyncIterator

import httpx2
import msgspec
from mcp import Client, MCPError, types
from mcp.client.streamable_http import streamable_http_client

from dispatch.models import Agent
from dispatch.rules import documents, outcomes, remote_skills
from dispatch.rules.external import Inspection
from dispatch.rules.outcomes import Outcome
from dispatch.transports.credentials import scrubbed
from dispatch.transports.delivery import Delivery
from dispatch.transports.link import MAX_REPLY_BYTES, Link

# Any other error may have come after the tool began.
_NOT_EXECUTED: dict[int, outcomes.Kind] = {types.INVALID_PARAMS: "rejected", types.METHOD_NOT_FOUND: "errored"}
_MOST_PAGES = 100


class _Message(msgspec.Struct):
    method: str = ""


async def deliver(delivery: Delivery) -> Outcome:
    agent, endpoint, outcome = delivery.agent, delivery.attempt.endpoint or "", None
    link = Link(endpoint, agent.credentials, delivery, acts=_calls_a_tool)
    try:
        async with _session(endpoint, link) as session:
            outcome = await _call(session, delivery, link)
    except Exception:
        if outcome is None:  # else only the farewell failed
            raise
    outcome.error = outcome.error and scrubbed(outcome.error, agent.credentials)
    return outcome


async def inspect(endpoint: str, credentials: dict[str, str]) -> Inspection:
    found, cursor = list[remote_skills.Offered](), None
    async with _session(endpoint, Link(endpoint, credentials)) as session:
        for _ in range(_MOST_PAGES):
            page = await session.list_tools(cursor=cursor)
            found += (
                remote_skills.Offered(tool.name, tool.description or "", tool.input_schema) for tool in page.tools
            )
            if not (cursor := page.next_cursor):
                break
    return await asyncio.to_thread(remote_skills.inspection, found)  # compiling schemas blocks


async def probe(agent: Agent) -> None:
    async with _session(agent.endpoint or "", Link(agent.endpoint or "", agent.credentials)):
        pass


@contextlib.asynccontextmanager
async def _session(endpoint: str, link: Link) -> AsyncIterator[Client]:
    transport = streamable_http_client(endpoint, http_client=link.client(), max_sse_event_size=MAX_REPLY_BYTES)
    us = types.Implementation(name="agent-reach", version="1")
    try:
        # A result that does not fit the tool's own output schema is still the result of work that was done.
        async with Client(transport, client_info=us, validate_tool_results=False, cache=None) as session:
            yield session
    except Exception as error:
        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, MCPError):
            raise ConnectionError(link.describe(error)) from None
        raise error from None


async def _call(session: Client, delivery: Delivery, link: Link) -> Outcome:
    tool = remote_skills.remote_name(delivery.agent.options.get("details", {}), delivery.attempt.capability)
    request = delivery.task.request
    about = remote_skills.about(request)
    try:
        result = await session.call_tool(tool, json.loads(request.payload), meta=about)  # type: ignore[arg-type]
    except MCPError as error:
        if not delivery.sent:
            raise
        return link.setback or Outcome(
            _NOT_EXECUTED.get(error.code, "unknown"), error=f"MCP error {error.code}: {error}"
        )
    texts = [block.text for block in result.content if isinstance(block, types.TextContent)]
    if result.is_error:
        return Outcome("rejected", error="\n".join(texts) or "The tool reported an error.")
    if result.structured_content is not None:
        return outcomes.success(documents.encode(result.structured_content).decode())
    if len(texts) == len(result.content) <= 1:
        return outcomes.success("".join(texts))
    blocks = [block.model_dump(mode="json", by_alias=True, exclude_none=True) for block in result.content]
    return outcomes.success(documents.encode({"content": blocks}).decode())


def _calls_a_tool(request: httpx2.Request) -> bool:
    return request.method == "POST" and msgspec.json.decode(request.content, type=_Message).method == "tools/call"
