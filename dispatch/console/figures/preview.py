"""Replays recent routing decisions under weights that are not saved yet."""

from collections import Counter
from typing import Any

from django.conf import settings
from django.db import connection
from django.utils.module_loading import import_string
from msgspec.structs import replace

from dispatch.rules import what_if
from dispatch.rules.policy import Weights
from dispatch.rules.scoring import read_candidates
from dispatch.store.index import index

_LISTED = 8
_LATEST = "select capability, candidates from dispatch_attempt order by seq desc, number desc limit 500"
# A rare capability is not among the latest attempts, and the latest tasks of one with a backlog have no attempt.
# `task_search.Range` explains the `any`.
_LATEST_OF = """
    select capability, candidates from (
        (select seq, number, capability, candidates from dispatch_attempt order by seq desc, number desc limit 3000)
        union
        select seq, number, capability, candidates from dispatch_attempt where seq = any(array(
            select seq from dispatch_task where target_capability = any(array[%(name)s])
            order by target_capability desc, seq desc limit 500
        ))
    ) latest where capability = %(name)s order by seq desc, number desc limit 500
"""


def preview(weights: Weights, capability: str | None) -> dict[str, Any]:
    """Without a capability the weights are the global ones, which a capability's own still override."""
    with connection.cursor() as cursor:
        cursor.execute(_LATEST_OF if capability else _LATEST, {"name": capability})
        decisions = [(name, candidates) for name, stored in cursor if (candidates := read_candidates(stored))]
    scorer, moved = import_string(settings.REACH_SCORER), 0
    before, after = Counter[str](), Counter[str]()
    for name, candidates in decisions:
        own = row.overrides.get("weights", {}) if not capability and (row := index.capabilities.get(name)) else {}
        was, would = candidates[0].signals.agent_id, what_if.winner(candidates, replace(weights, **own), scorer)
        before[was] += 1
        after[would] += 1
        moved += was != would
    agents = [agent for agent, _shift in ((after - before) + (before - after)).most_common(_LISTED)]
    rows = [(agent, before[agent], after[agent], after[agent] - before[agent]) for agent in agents]
    return {"decisions": len(decisions), "moved": moved, "rows": rows}
