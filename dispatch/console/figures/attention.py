"""What needs a person now, most urgent first."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from django.utils.translation import gettext as _

from dispatch.console.figures import fleet
from dispatch.console.figures.backlog import Depth
from dispatch.console.pages.queue.causes import all_causes
from dispatch.console.words import tone, word
from dispatch.models import Worker
from dispatch.services.alerts import open_alerts
from dispatch.store import clock
from dispatch.store.index import Presence, index

_LONG_WAIT = timedelta(seconds=30)
_NAMED = 3


class Concern(NamedTuple):
    tone: str
    title: str
    size: int | str | Depth
    names: str
    link: str
    since: datetime | None = None


def concerns(presences: dict[str, Presence], live: Counter[str], due: dict[str, Depth]) -> list[Concern]:
    found = [*_workers(), *_operator_queue(), *_capabilities(live, due), *_agents(presences), *_alerts()]
    return sorted((concern for concern in found if concern.size), key=lambda concern: concern.tone != "bad")


def _about(level: str, title: str, names: Iterable[str], link: str) -> Concern:
    names = sorted(names)
    return Concern(level, title, len(names), _some(names), link)


def _some(names: list[str]) -> str:
    return ", ".join(names[:_NAMED]) + (", …" if len(names) > _NAMED else "")


def _workers() -> Iterator[Concern]:
    if not Worker.objects.filter(lease_until__gt=clock.now()).exists():
        yield Concern("bad", _("No worker is running"), "!", _("Nothing is delivered until one starts."), "/system/")


def _alerts() -> Iterator[Concern]:
    subjects = open_alerts().values_list("capability", flat=True)
    yield _about("warn", _("Open alerts"), (name or _("The whole service") for name in subjects), "/alerts/")


def _operator_queue() -> Iterator[Concern]:
    depths: dict[str, Depth] = defaultdict(Depth)
    capabilities: dict[str, Counter[str]] = defaultdict(Counter)
    for cause in all_causes():
        depths[cause.reason].add(cause.size, cause.capped, cause.since)
        capabilities[cause.reason][cause.capability] = cause.size
    for reason, depth in sorted(depths.items()):
        names = _some([name for name, _count in capabilities[reason].most_common()])
        yield Concern(tone(reason), word(reason), depth, names, f"/queue/?reason={reason}", depth.oldest)


def _capabilities(live: Counter[str], due: dict[str, Depth]) -> Iterator[Concern]:
    paused = {name for name, policy in index.policies.items() if policy.paused}
    # One that no agent offers any more, and that nobody calls, is only retired.
    uncovered = {*index.providers, *due} - set(+live) - paused
    slow = {name for name, depth in due.items() if depth.oldest and clock.now() - depth.oldest > _LONG_WAIT}
    yield _about("bad", _("Capabilities with no live agent"), uncovered, "/capabilities/?show=uncovered")
    yield _about("warn", _("Capabilities with a long wait"), slow - paused - uncovered, "/capabilities/?show=waiting")
    yield _about("warn", _("Paused capabilities"), paused, "/capabilities/?show=paused")


def _agents(presences: dict[str, Presence]) -> Iterator[Concern]:
    dead = (agent_id for agent_id, presence in presences.items() if presence.health == "dead")
    yield _about("bad", _("Agents that beat but finish nothing"), fleet.fruitless(presences), "/agents/?show=fruitless")
    yield _about("warn", _("Dead agents"), dead, "/agents/?show=dead")
    yield _about("warn", _("Agents with an open breaker"), fleet.broken(), "/agents/?show=breaker_open")
