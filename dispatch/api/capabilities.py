"""Capabilities, discovery and the live settings."""

from typing import Annotated, Any

from msgspec import Meta

from dispatch.api import shapes
from dispatch.api.messages import Request
from dispatch.api.routes import Limit, Page, Paging, Serial, route
from dispatch.models import Principal, Routing
from dispatch.rules import tool_definitions, tool_names
from dispatch.rules.policy import Policy, Settings, Weights
from dispatch.rules.problems import Problem
from dispatch.rules.values import CapabilityName, Label, Name, Strict, convert
from dispatch.services import capabilities, discovery
from dispatch.services.capabilities import describe_capability, describe_routing
from dispatch.store.index import index

DEFAULT_MATCHES = 20
_Ignored = Annotated[Any, Meta(description="Ignored, so that a reply can be sent back.")]
_READ_ONLY = {"name": str, "tool_name": str, "set_by_admin": list[str]}
_CHANGES = {"weights": shapes.changes_to(Weights), "revision": Serial}
_POLICY = shapes.in_effect(Policy, **_READ_ONLY, revision=int)
_POLICY_CHANGES = shapes.changes_to(Policy, **_CHANGES, **dict.fromkeys(_READ_ONLY, _Ignored))
_SETTINGS, _SETTINGS_CHANGES = shapes.in_effect(Settings, revision=int), shapes.changes_to(Settings, **_CHANGES)


class Discovery(Strict, kw_only=True):
    capability: CapabilityName | None = None
    version: Label | None = None
    source: Name | None = None
    q: Annotated[str, Meta(min_length=1, max_length=500)] | None = None
    limit: Limit | None = None


class Listing(Paging, kw_only=True):
    format: tool_definitions.Format | None = None


@route("GET", "discover", who="key")
async def discover(request: Request, query: Discovery) -> Page[dict[str, Any]]:
    """With `capability`, the agents that could take it now; with `q`, the capabilities that match. Best first."""
    principal = request.principal
    if query.capability and not query.q:
        agents = await discovery.eligible_agents(principal, query.capability, query.version, query.source)
        return Page(agents[: query.limit])
    if not query.q or query.capability or query.version or query.source:
        raise Problem("invalid_request", "Give either `capability`, with `version` and `source` if need be, or `q`.")
    matches = (await discovery.matching_capabilities(principal, query.q))[: query.limit or DEFAULT_MATCHES]
    return Page([_describe(principal, name) | {"score": score} for name, score in matches if name in index.policies])


@route("GET", "capabilities", who="key")
async def list_capabilities(request: Request, query: Listing) -> Page[dict[str, Any]]:
    """List what this key may call; with `format`, as tool definitions for a model."""

    def describe(name: str) -> dict[str, Any]:
        if query.format:
            return tool_definitions.define(name, index.policies[name], query.format)
        return _describe(request.principal, name)

    await index.refresh()
    return query.of(discovery.callable_names(request.principal), describe)


@route("GET", "capabilities/<name>", who="key", returns=_POLICY)
async def get_capability(request: Request, name: str) -> dict[str, Any]:
    """Read a capability that this key may call or serve."""
    await index.refresh()
    if name not in index.policies or not (request.principal.may_call(name) or request.principal.may_serve(name)):
        raise Problem("not_found", f"This key may call or serve no capability named `{name}`.")
    return _describe(request.principal, name)


@route("PUT", "capabilities/<name>", who="admin", returns=_POLICY, body_schema=_POLICY_CHANGES)
def put_capability(request: Request, name: str, body: dict[str, Any]) -> dict[str, Any]:
    """Create a capability, or change the fields given. A null resets a field; a stale `revision` is refused."""
    for read_only in _READ_ONLY:
        body.pop(read_only, None)
    revision = _revision(body)
    capability = capabilities.update_capability(request.principal.name, name, body, revision)
    described = describe_capability(capability, capability.policy(Routing.current().settings))
    return described | {"tool_name": tool_names.for_models(name)}


@route("GET", "routing", who="admin", returns=_SETTINGS)
def get_routing(request: Request) -> dict[str, Any]:
    """Read the weights and the other live settings."""
    return describe_routing(Routing.current())


@route("PUT", "routing", who="admin", returns=_SETTINGS, body_schema=_SETTINGS_CHANGES)
def put_routing(request: Request, body: dict[str, Any]) -> dict[str, Any]:
    """Change the settings given. A null resets one; a stale `revision` is refused."""
    revision = _revision(body)
    return describe_routing(capabilities.update_routing(request.principal.name, body, revision))


def _revision(body: dict[str, Any]) -> int | None:
    revision: int | None = convert(body.pop("revision", None), Serial | None, field="revision")
    return revision


def _describe(principal: Principal, name: str) -> dict[str, Any]:
    described = describe_capability(index.capabilities[name], index.policies[name])
    fallback = [other for other in described["fallback"] if principal.may_call(other)]
    return described | {"fallback": fallback, "tool_name": tool_names.for_models(name)}
