"""The stepwise search must find what a plain filter finds, however it is paged and however soon it pauses."""

import random
import uuid
from datetime import UTC, datetime, timedelta

from dispatch.models import Slot, Task, TaskState
from dispatch.rules.task import QUEUE_REASONS, STATUSES
from dispatch.services.task_lists import TaskFilter, matching
from dispatch.store import task_search

START = datetime(2030, 1, 1, tzinfo=UTC)
NAMES = ["a", "a", "a", "b", "c'%s"]


def made_up(dice, seq):
    """Times are a few seconds out of order, as they are when several processes store tasks."""
    names = {field: dice.choice(NAMES) for field in ("principal", "source", "target_capability", "trace_id")}
    created_at = START + timedelta(seconds=seq + dice.uniform(-5, 5))
    task = Task(seq, str(seq), priority=5, depth=0, fingerprint=uuid.uuid4(), created_at=created_at, **names)
    task.business_key = dice.choice([*NAMES, None])
    status = dice.choice(STATUSES)
    reason = dice.choice(QUEUE_REASONS if status == "manual" else [None, "no_agent"])
    fields = {"capability": dice.choice(NAMES), "agent_id": dice.choice(NAMES), "since": created_at}
    return TaskState(task=task, status=status, reason=reason, **fields)


def fits(state, wanted, principal):
    task = state.task
    capability = state.capability if wanted.status == "manual" else task.target_capability
    pairs = [(wanted.capability, capability), (principal, task.principal)]
    pairs += [(getattr(wanted, name), getattr(state, name)) for name in ("status", "reason", "agent_id")]
    pairs += [(getattr(wanted, name), getattr(task, name)) for name in ("source", "trace_id", "business_key")]
    in_time = (wanted.since or task.created_at) <= task.created_at and not (
        wanted.until and task.created_at >= wanted.until
    )
    return in_time and all(asked in (None, value) for asked, value in pairs)


def test_every_mix_of_filters_finds_exactly_its_tasks(fresh_db, monkeypatch):
    monkeypatch.setattr(task_search, "_LONGEST_STEP", 16)
    assert matching(TaskFilter(since=START, until=START)).find(None, 5, 1) == ([], None)
    dice = random.Random(0)
    rows = [made_up(dice, seq) for seq in sorted(dice.sample(range(1, 300), 200))]
    Task.objects.bulk_create(state.task for state in rows)
    states = TaskState.objects.bulk_create(state for state in rows if dice.random() < 0.9)  # the rest are duplicates
    Slot.objects.bulk_create(
        Slot(seq=state.pk, number=1, agent_id=state.agent_id, worker_id=0, offered=False)
        for state in states
        if state.status == "running"
    )
    moments = [START + timedelta(seconds=seconds) for seconds in range(-40, 340, 7)]
    options = dict.fromkeys(("capability", "agent_id", "source", "trace_id", "business_key"), NAMES)
    options |= {"status": [*STATUSES, *["manual"] * 5], "reason": QUEUE_REASONS, "since": moments, "until": moments}

    for _ in range(120):
        wanted = TaskFilter(**{name: dice.choice(values) for name, values in options.items() if dice.random() < 0.25})
        principal, oldest_first, limit = dice.choice([None, None, "b"]), dice.random() < 0.5, dice.choice([3, 10, 100])
        search, seqs, cursor = matching(wanted, principal), [], None
        while True:
            found, cursor = search.find(cursor, limit, dice.choice([0, 5]), oldest_first)
            assert len(found) <= limit
            seqs += found
            if cursor is None:
                break
        expected = [state.pk for state in states if fits(state, wanted, principal)]
        assert seqs == sorted(expected, reverse=not oldest_first), wanted
