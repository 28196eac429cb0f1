"""Checks on agents that send no heartbeat."""

import asyncio
from datetime import timedelta

from django.db.models import F
from django.db.models.functions import Now

from dispatch.models import Agent, Probe
from dispatch.rules.external import KINDS
from dispatch.rules.liveness import PROBE_FAILURES
from dispatch.services.external import describe_failure
from dispatch.store import bus, clock, loop
from dispatch.store.index import index
from dispatch.transports import client
from dispatch.transports.credentials import same_origin

PROBE_SECONDS = 5


def take_due() -> list[Agent]:
    """Marks the agents as probed, so that no other worker takes them."""
    probed = [agent for agent in index.agents.values() if agent.kind in KINDS and agent.options.get("probe")]
    if not probed:
        return []
    interval = timedelta(seconds=index.settings.scan_interval_seconds - 0.5)  # the job's own tick is not exact
    due = list(Agent.objects.filter(pk__in=[agent.pk for agent in probed]).exclude(probe__at__gt=Now() - interval))
    marks = [Probe(agent=agent, at=clock.now()) for agent in due]
    Probe.objects.bulk_create(marks, update_conflicts=True, unique_fields=["agent"], update_fields=["at"])
    return [agent for agent in due if agent.options.get("probe")]


async def start(agents: list[Agent]) -> None:
    """Returns at once: an endpoint that hangs holds up nothing."""
    for agent in agents:
        loop.spawn(_probe(agent))


async def _probe(agent: Agent) -> None:
    why = None
    try:
        transport = await loop.imported(f"dispatch.transports.{agent.kind}")
        async with asyncio.timeout(PROBE_SECONDS):
            url = agent.options["probe"]
            await (_get(agent, url) if isinstance(url, str) else transport.probe(agent))
    except Exception as error:
        why = describe_failure(error, agent.credentials)
    if why or agent.probe_failures:
        await loop.Guarded(lambda: loop.in_thread(_note, agent, why))()
        bus.publish("work")


async def _get(agent: Agent, url: str) -> None:
    headers = agent.credentials if same_origin(url, agent.endpoint or "") else None
    async with client.session().get(url, headers=headers, allow_redirects=False) as response:
        if not 200 <= response.status < 300:
            raise ConnectionError(f"HTTP {response.status}")


def _note(agent: Agent, why: str | None) -> None:
    Probe.objects.filter(agent=agent).update(error=why)
    unchanged = Agent.objects.filter(pk=agent.pk, endpoint=agent.endpoint, options=agent.options)
    if why is None:
        unchanged.update(probe_failures=0)
    else:  # counting further would only make every process reload the agent
        unchanged.filter(probe_failures__lt=PROBE_FAILURES).update(probe_failures=F("probe_failures") + 1)
