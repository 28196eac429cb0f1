"""Agents that an admin adds."""

from dispatch.api.messages import Request, Response
from dispatch.api.routes import route
from dispatch.rules.external import ExternalAgent
from dispatch.services import external
from dispatch.services.fleet import AgentView, describe_agent
from dispatch.store import queue
from dispatch.store.index import index
from dispatch.store.loop import in_thread


@route("POST", "agents/external", who="admin", returns=AgentView, status=201)
async def add_external_agent(request: Request, body: ExternalAgent) -> Response:
    """Add (201) or replace (200) a plain HTTP tool, an MCP server or an A2A agent."""
    agent, created = await in_thread(external.add_agent, request.principal.name, body)
    await index.announce_change()
    return Response.json(describe_agent(agent, await queue.current_load()), 201 if created else 200)
