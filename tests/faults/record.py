"""What producers, agents and operators saw, and what Postgres holds afterwards."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from audit.models import Entry
from dispatch.models import Attempt, Task, TaskState


class Sighting(NamedTuple):
    """A task as one answer of the API showed it."""

    task_id: str
    status: str
    result: Any
    asked_at: float
    answered_at: float


@dataclass(slots=True)
class Visit:
    """A delivery, as its agent saw it."""

    agent_id: str
    task_id: str
    attempt_id: str
    arrived_at: float
    left_at: float = float("inf")


@dataclass
class Record:
    """A piece of *work* is what a producer wants done once. Duplicates and replays are further tasks for it."""

    acknowledged: dict[str, int] = field(default_factory=dict)  # task id: work
    sightings: list[Sighting] = field(default_factory=list)
    visits: list[Visit] = field(default_factory=list)
    effects: dict[int, list[str]] = field(default_factory=lambda: defaultdict(list))  # work: task ids
    faults: Counter = field(default_factory=Counter)
    counts: Counter = field(default_factory=Counter)
    surprises: list[str] = field(default_factory=list)  # answers and exits that no fault excuses
    resumed_after: float | None = None


@dataclass
class Stored:
    """Rows by task id. `names` also leads from a duplicate's id to its task's."""

    names: dict[str, str]
    tasks: dict[str, Any]
    attempts: dict[str, list]
    entries: dict[str, list]

    @classmethod
    def read(cls):
        ids, names = {}, {}
        for seq, task_id, alias_of in Task.objects.values_list("seq", "task_id", "alias_of"):
            ids[seq], names[task_id] = task_id, alias_of or task_id
        states = TaskState.objects.values_list(
            *("pk", "status", "reason", "capability", "effect_possible", "deadline", "result", "task__payload"),
            named=True,
        )
        attempts = Attempt.objects.order_by("task", "number").values_list(
            "task", "attempt_id", "agent_id", "capability", "started_at", "finished_at", "outcome", "error", named=True
        )
        entries = Entry.objects.exclude(task_seq=None).order_by("pk")
        entries = entries.values_list("task_seq", "action", "status", "agent_id", "outcome", named=True)
        return cls(names, {ids[row.pk]: row for row in states}, _by_task(attempts, ids), _by_task(entries, ids))


def _by_task(rows, ids):
    grouped = defaultdict(list)
    for row in rows.iterator(10_000):
        grouped[ids.get(row[0])].append(row)
    return grouped
