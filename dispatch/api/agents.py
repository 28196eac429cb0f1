"""The registry."""

from typing import Any

from dispatch.api.messages import Request, Response
from dispatch.api.routes import Page, Paging, route
from dispatch.rules.problems import Problem
from dispatch.rules.requests import Claim, Heartbeat, Registration
from dispatch.rules.values import Label, Strict, split_skill
from dispatch.services import pulling, registry
from dispatch.services.fleet import AgentView, describe_agent
from dispatch.store import queue
from dispatch.store.index import index
from dispatch.store.loop import in_thread


class AgentQuery(Paging, kw_only=True):
    skill: Label | None = None


class Leaving(Strict, kw_only=True):
    instance_id: Label | None = None
    forget: bool = False


class LeavingBody(Strict, kw_only=True):
    instance_id: Label | None = None


class ClaimBody(Strict, kw_only=True):
    claim_id: Label | None = None


class Draining(Strict, kw_only=True):
    drained: bool = True


@route("POST", "agents", who="key", returns=AgentView, status=201)
async def register_agent(request: Request, body: Registration) -> Response:
    """Register an agent (201), or update one (200). Without an `endpoint` it is a pull agent."""
    agent, created = await in_thread(registry.register, request.principal, body)
    await index.announce_change()
    view = describe_agent(agent, await queue.current_load())
    view.signing_secret = agent.signing_secret
    return Response.json(view, 201 if created else 200)


@route("GET", "agents", who="key")
async def list_agents(request: Request, query: AgentQuery) -> Page[AgentView]:
    """List this principal's agents, or for an admin all."""
    await index.refresh()
    principal, load = request.principal, await queue.current_load()
    agents = {
        agent_id: agent
        for agent_id, agent in index.agents.items()
        if (principal.admin or agent.owner_id == principal.name)
        and (query.skill is None or any(query.skill in (skill, split_skill(skill)[0]) for skill in agent.skills))
    }
    return query.of(agents, lambda agent_id: describe_agent(agents[agent_id], load))


@route("GET", "agents/<agent_id>", who="key")
async def get_agent(request: Request, agent_id: str) -> AgentView:
    """Read an agent, with its health and load."""
    await index.refresh()
    return describe_agent(await registry.owned_agent(request.principal, agent_id), await queue.current_load())


@route("POST", "agents/<agent_id>/heartbeat", who="key")
async def send_heartbeat(request: Request, agent_id: str, body: Heartbeat) -> dict[str, str]:
    """Say that the agent is alive. On 404, register again."""
    await registry.beat(request.principal, agent_id, body)
    return {"agent_id": agent_id, "health": "healthy"}


@route("DELETE", "agents/<agent_id>", who="key", status=204)
def remove_agent(request: Request, agent_id: str, query: Leaving, body: LeavingBody) -> None:
    """Deregister an agent, or one replica. An admin's `forget` also frees the id for other principals."""
    if not query.forget:
        return registry.leave(request.principal, agent_id, query.instance_id or body.instance_id)
    if not request.principal.admin:
        raise Problem("not_allowed", "`forget` needs an admin's key.")
    return registry.remove(request.principal.name, agent_id)


@route("POST", "agents/<agent_id>/claim", who="key")
async def claim_tasks(request: Request, agent_id: str, query: Claim, body: ClaimBody) -> Page[dict[str, Any]]:
    """Collect deliveries for a pull agent. Repeating a call with its `claim_id` returns the same ones."""
    query.claim_id = query.claim_id or body.claim_id
    return Page(await request.while_connected(pulling.claim(request.authenticate, agent_id, query)))


@route("POST", "agents/<agent_id>/drain", who="admin")
def drain_agent(request: Request, agent_id: str, body: Draining) -> Draining:
    """Stop, or with `"drained": false` resume, sending new tasks to an agent."""
    registry.drain(request.principal.name, agent_id, body.drained)
    return body
