"""What operators and upkeep do in quantity."""

import asyncio
import contextlib
import json
import time
from collections.abc import Iterator

from benchmarks.service import Service
from benchmarks.traffic import Traffic, until

TASKS = 50_000
CAPABILITIES = 1000
_AGE_ALL = """
    with aged as (update dispatch_task set created_at = created_at - interval '40 days'),
         ended as (update dispatch_taskstate set finished_at = finished_at - interval '40 days')
    update dispatch_upkeeprun set due_at = now() where name = 'expire_tasks' returning name
"""


async def chores(service: Service) -> dict[str, float]:
    """Seconds for a bulk action, an audit export, retention, and `apply`."""
    traffic, seconds = await Traffic(service).start(agents=50), {}
    admin = await traffic.connect(admin=True)

    @contextlib.contextmanager
    def timed(name: str) -> Iterator[None]:
        started = time.monotonic()
        yield
        seconds[name] = round(time.monotonic() - started, 2)

    await traffic.configure("skill0", requires_approval=True)
    await traffic.flood(traffic.tasks("skill0"), TASKS, connections=2, batch=500)
    goal = traffic.agent.answered + TASKS
    with timed(f"approve_and_deliver_{TASKS}"):
        await admin.request("POST", "bulk", {"action": "approve", "filter": {"status": "manual"}})
        await until(lambda: traffic.agent.answered >= goal)
    entries = service.ask("select count(*) from audit_entry")
    with timed(f"export_{entries}_audit_entries"):
        await admin.request("GET", "audit/export?format=csv")
    with timed(f"verify_{entries}_audit_entries"):
        service.command("audit", "verify")
    service.ask(_AGE_ALL)
    with timed(f"expire_{goal}_tasks"):
        while service.ask("select exists(select from dispatch_task)"):
            await asyncio.sleep(0.1)
    file = service.folder / "many.yaml"
    tools = [{"name": f"tool{n}", "params": {"id": {"type": "string"}}} for n in range(CAPABILITIES)]
    file.write_text(json.dumps({"tools": tools}))
    with timed(f"apply_{CAPABILITIES}_capabilities"):
        service.command("apply", str(file))
    with timed("export_configuration"):
        service.command("export")
    return seconds
