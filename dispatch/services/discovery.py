"""What a caller may call, and who would serve it."""

import difflib
from typing import Any

from dispatch.models import Principal
from dispatch.rules import search, tool_names
from dispatch.rules.offers import Wanted
from dispatch.rules.policy import Policy
from dispatch.rules.problems import Problem
from dispatch.services import embeddings
from dispatch.store import loop, queue, tally
from dispatch.store.index import index


def callable_names(principal: Principal) -> list[str]:
    return sorted(name for name in index.policies if principal.may_call(name))


async def capability_of_tool(principal: Principal, tool: str) -> str:
    """The capability behind a name that was mapped for a model."""

    def look_up() -> str:
        return tool_names.capability_of(tool, filter(principal.may_call, index.policies))

    if look_up() not in index.policies:
        await index.refresh()
    return look_up()


async def matching_capabilities(principal: Principal, text: str) -> list[tuple[str, float]]:
    """Names and scores, best first. What the key may not call plays no part, not even in the scores."""
    await index.refresh()
    policies = {name: index.policies[name] for name in callable_names(principal)}
    return await loop.in_thread(_rank, text, policies, threads="search")


def _rank(text: str, policies: dict[str, Policy]) -> list[tuple[str, float]]:
    entries = {name: search.Entry(name, " ".join(policy.tags), policy.description) for name, policy in policies.items()}
    by_words = search.rank(text, entries)
    by_meaning = embeddings.similarities(text, {name: " ".join(entry) for name, entry in entries.items()})
    scores = {name: 1 - (1 - by_words.get(name, 0)) * (1 - by_meaning.get(name, 0)) for name in by_words | by_meaning}
    if (exact := text.strip()) in policies:
        scores[exact] = 1
    ranked = sorted(scores, key=lambda name: (-round(scores[name], 3), name != exact, len(name), name))
    return [(name, round(scores[name], 3)) for name in ranked]


async def policy_for_caller(principal: Principal, capability: str) -> Policy:
    """The allow-list comes first, so that a key learns nothing about names that it may not call."""
    if (policy := index.policies.get(capability)) is not None and principal.may_call(capability):
        tally.add("index", detail="hit")
        return policy
    tally.add("index", detail="miss")
    await index.refresh()
    principal = index.principals.get(principal.name, principal)
    allowed = principal.may_call(capability)
    if allowed and capability in index.policies:
        return index.policies[capability]
    near = difflib.get_close_matches(capability, callable_names(principal))
    hint = f" Did you mean {' or '.join(f'`{name}`' for name in near)}?" if near else ""
    if not allowed:
        detail = f"`{principal.name}` may not call `{capability}`; an admin can add it to that `call` list.{hint}"
        raise Problem("not_allowed", detail, suggestions=near)
    tally.add("unknown_capability", capability)
    detail = f"No capability is named `{capability}`.{hint or ' It is created when an agent registers that skill.'}"
    raise Problem("capability_not_found", detail, suggestions=near)


async def check_source(principal: Principal, source: str) -> None:
    if source != principal.name and source not in index.agents:
        await index.refresh()
    if source != principal.name and getattr(index.agents.get(source), "owner_id", None) != principal.name:
        raise Problem("not_allowed", f"`source` must be `{principal.name}` or the id of an agent that it registered.")


async def eligible_agents(
    principal: Principal, capability: str, version: str | None = None, source: str | None = None
) -> list[dict[str, Any]]:
    await index.refresh()
    policy = await policy_for_caller(principal, capability)
    await check_source(principal, source or principal.name)
    wanted = Wanted(capability, version or policy.default_version, principal.tenant, None, source or principal.name)
    load = await queue.current_load()
    return [entry.document() for entry in index.shortlist(wanted).eligible(load)]
