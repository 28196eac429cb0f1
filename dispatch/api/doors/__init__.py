"""The routes of MCP and A2A. The protocols' libraries are large, so each door is imported on its first request."""

from urllib.parse import parse_qsl

from dispatch.api.doors.visit import DEFAULT_WAIT_SECONDS, Visit
from dispatch.api.messages import Passthrough, Request, Response
from dispatch.api.routes import route
from dispatch.rules.requests import Wait
from dispatch.rules.values import MIB, convert
from dispatch.store.loop import imported


@route("POST", "/mcp", who="key", max_body=3 * MIB)
async def mcp_request(request: Request, body: bytes) -> Passthrough:
    return await _enter("mcp_server", request, body)


@route("POST", "/a2a", who="key", max_body=3 * MIB)
async def a2a_request(request: Request, body: bytes) -> Passthrough:
    return await _enter("a2a_server", request, body)


@route("GET", "/.well-known/agent-card.json", who="public")
async def a2a_public_card(request: Request) -> Response:
    return Response.json((await imported(f"{__name__}.a2a_card")).public_document())


async def _enter(name: str, request: Request, body: bytes) -> Passthrough:
    query = dict(parse_qsl(request.scope["query_string"].decode(errors="replace")))  # clients add their own fields
    wait = convert(query.get("wait", DEFAULT_WAIT_SECONDS), Wait, strict=False, field="wait")
    request.scope["visit"] = Visit(request, body, wait)
    return Passthrough((await imported(f"{__name__}.{name}")).application, body)
