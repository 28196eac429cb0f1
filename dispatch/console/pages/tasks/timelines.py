"""A task's timeline, from its audit entries."""

import json
from collections import defaultdict
from datetime import datetime, timedelta
from typing import Any

from audit.models import Entry
from dispatch.console.pages.tasks.bars import Axis
from dispatch.rules import timeline
from dispatch.rules.task import Task
from dispatch.store import clock

# An hour in the queue would squeeze a second's attempts out of sight, so these are drawn no longer than all the rest.
_LONG_WAITS = ("manual", "scheduled", "held")


def detail_of(entry: Entry) -> dict[str, Any]:
    return dict(json.loads(entry.detail or "{}"))


def draw(task: Task, entries: list[Entry]) -> dict[str, Any] | None:
    if not (phases := timeline.phases(task, [_mark(entry) for entry in entries if entry.status], clock.now())):
        return None
    totals: dict[str, timedelta] = defaultdict(timedelta)
    for phase in phases:
        totals[phase.kind] += phase.length
    rest = sum((total for kind, total in totals.items() if kind not in _LONG_WAITS), timedelta()) or timedelta.max
    widths = [min(phase.length, rest) for phase in phases]
    at, rows = phases[0].start, []
    axis = Axis(at, sum(widths, timedelta()) + at)
    for phase, width in zip(phases, widths, strict=True):
        rows.append((phase, axis.bar(at, at + width, phase.kind, phase.attempt.outcome if phase.attempt else None)))
        at += width
    return {"rows": rows, "totals": list(totals.items()), "shortened": at < phases[-1].end}


def _mark(entry: Entry) -> timeline.Mark:
    detail = detail_of(entry)
    until = datetime.fromisoformat(detail["until"]) if detail.get("until") else None
    return timeline.Mark(entry.at, entry.action, entry.status or "", detail.get("reason"), until)
