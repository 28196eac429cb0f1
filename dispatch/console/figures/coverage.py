from typing import Any

from dispatch.console.figures.backlog import Depth
from dispatch.console.figures.traffic import Traffic
from dispatch.store import clock
from dispatch.store.index import index


def capability_row(name: str, traffic: Traffic, due: dict[str, Depth], live_agents: int) -> dict[str, Any]:
    """A row of `capabilities/table.html`."""
    depth, success = due.get(name), traffic.success()
    return {
        "name": name,
        "policy": index.policy(name),
        "traffic": traffic,
        "success": success,
        "success_tone": "" if success is None or success >= 0.95 else "warn" if success >= 0.8 else "bad",
        "depth": depth,
        "waited": max((clock.now() - depth.oldest).total_seconds(), 0) * 1000 if depth and depth.oldest else None,
        "live_agents": live_agents,
    }
