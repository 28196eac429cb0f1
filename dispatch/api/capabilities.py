"""Capabilities, discovery and the live settings."""

from typing import Any

from dispatch.api.messages import Request
from dispatch.api.routes import Page, Paging, Serial, route
from dispatch.models import Principal, Routing
from dispatch.rules.policy import Policy, Settings
from dispatch.rules.problems import Problem
from dispatch.rules.values import CapabilityName, Label, Name, Strict, convert
from dispatch.services import capabilities, discovery
from dispatch.services.capabilities import describe_capability, describe_routing
from dispatch.store.index import index


class Discovery(Strict, kw_only=True):
    capability: CapabilityName
    version: Label | None = None
    source: Name | None = None


@route("GET", "discover", who="key")
async def discover(request: Request, query: Discovery) -> Page[dict[str, Any]]:
    """The agents that could take a task from this caller now, best first, with their scores."""
    return Page(await discovery.eligible_agents(request.principal, query.capability, query.version, query.source))


@route("GET", "capabilities", who="key")
async def list_capabilities(request: Request, query: Paging) -> Page[dict[str, Any]]:
    """List what this key may call."""
    await index.refresh()
    return query.of(discovery.callable_names(request.principal), lambda name: _describe(request.principal, name))


@route("GET", "capabilities/<name>", who="key", returns=Policy)
async def get_capability(request: Request, name: str) -> dict[str, Any]:
    """Read a capability that this key may call or serve."""
    await index.refresh()
    if name not in index.policies or not (request.principal.may_call(name) or request.principal.may_serve(name)):
        raise Problem("not_found", f"This key may call or serve no capability named `{name}`.")
    return _describe(request.principal, name)


@route("PUT", "capabilities/<name>", who="admin", returns=Policy, body_schema=Policy)
def put_capability(request: Request, name: str, body: dict[str, Any]) -> dict[str, Any]:
    """Create a capability, or change the fields given. A null resets a field; a stale `revision` is refused."""
    for read_only in ("name", "set_by_admin"):  # so that what GET returned can be sent back
        body.pop(read_only, None)
    revision = _revision(body)
    capability = capabilities.update_capability(request.principal.name, name, body, revision)
    return describe_capability(capability, capability.policy(Routing.current().settings))


@route("GET", "routing", who="admin", returns=Settings)
def get_routing(request: Request) -> dict[str, Any]:
    """Read the weights and the other live settings."""
    return describe_routing(Routing.current())


@route("PUT", "routing", who="admin", returns=Settings, body_schema=Settings)
def put_routing(request: Request, body: dict[str, Any]) -> dict[str, Any]:
    """Change the settings given. A null resets one; a stale `revision` is refused."""
    revision = _revision(body)
    return describe_routing(capabilities.update_routing(request.principal.name, body, revision))


def _revision(body: dict[str, Any]) -> int | None:
    revision: int | None = convert(body.pop("revision", None), Serial | None, field="revision")
    return revision


def _describe(principal: Principal, name: str) -> dict[str, Any]:
    described = describe_capability(index.capabilities[name], index.policies[name])
    return described | {"fallback": [other for other in described["fallback"] if principal.may_call(other)]}
