"""A run's figures."""

from collections import Counter


def figures(record, stored):
    attempts = [attempt for attempts in stored.attempts.values() for attempt in attempts]
    actions = Counter(entry.action for entries in stored.entries.values() for entry in entries)
    return {
        "acknowledged": len(record.acknowledged),
        "tasks": len(stored.tasks),
        "duplicates": len(stored.names) - len(stored.tasks),
        "ends": dict(Counter(f"{task.status} {task.reason or ''}".strip() for task in stored.tasks.values())),
        "attempts": len(attempts),
        "outcomes": dict(Counter(attempt.outcome for attempt in attempts)),
        "doubts": dict(Counter((attempt.error or "")[:40] for attempt in attempts if attempt.outcome == "unknown")),
        "effects": sum(map(len, record.effects.values())),
        "audit entries": actions.total(),
        "actions": dict(actions),
        "faults": record.faults.total(),
        "kinds of fault": dict(record.faults),
        **record.counts,
        "seconds to resume": record.resumed_after,
    }
