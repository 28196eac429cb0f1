"""Searching the log, newest first, in pages whose cost does not depend on its size."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from audit.models import ACCEPTED, Entry
from audit.redaction import storable

_END_OF_LOG = 2**63 - 1


@dataclass(frozen=True, kw_only=True)
class Filters:
    """Exact matches, all of which must hold. An empty one is left out. `since` is inclusive and `until` is not."""

    task_id: str | None = None
    trace_id: str | None = None
    principal: str | None = None
    tenant: str | None = None
    capability: str | None = None
    action: str | None = None
    since: datetime | None = None
    until: datetime | None = None

    def given(self) -> dict[str, Any]:
        return {
            name: storable(value) if isinstance(value, str) else value for name, value in vars(self).items() if value
        }


class Page(NamedTuple):
    items: list[Entry]
    next: int | None


_TIME_CONDITIONS = {"since": "at >= %(since)s", "until": "at < %(until)s"}
_SEAL_CONDITIONS = {
    "since": "newest_at >= %(since)s",
    "until": "oldest_at < %(until)s",
    **{name: f"terms @> ARRAY['{name}:' || %({name})s]" for name in ("principal", "capability", "action", "tenant")},
}

# Only a task's first entry is indexed by its ids; `task_seq` leads from there to the others.
# OFFSET 0 keeps the planner from trading these look-ups for a backward scan of the whole log.
_OF_TASKS = f"""
    SELECT * FROM (
        SELECT entry.* FROM (
            SELECT DISTINCT task_seq FROM audit_entry WHERE {{column}} = %({{column}})s AND action = '{ACCEPTED}'
        ) task, LATERAL (SELECT * FROM audit_entry WHERE task_seq = task.task_seq OFFSET 0) entry
        UNION ALL
        (SELECT * FROM audit_entry WHERE {{column}} = %({{column}})s AND task_seq IS NULL OFFSET 0)
    ) entry WHERE {{matches}} ORDER BY id DESC LIMIT %(limit)s
"""
_NEWEST = "SELECT * FROM audit_entry WHERE {matches} ORDER BY id DESC LIMIT %(limit)s"

# Reads the unsealed tail, then only those sealed ranges whose table of contents can hold a match.
# The lateral join keeps the order of the ranges, so it stops as soon as the page is full.
_BY_SEALS = f"""
    SELECT entry.* FROM (
        (SELECT coalesce(max(last_id), 0) AS after_id, {_END_OF_LOG} AS last_id FROM audit_seal)
        UNION ALL
        (SELECT after_id, last_id FROM audit_seal
         WHERE last_id <= coalesce((SELECT min(last_id) FROM audit_seal WHERE last_id >= %(before)s), %(before)s)
           AND last_id >= (SELECT min(id) FROM audit_entry) AND {{may_match}}
         ORDER BY last_id DESC)
    ) span, LATERAL (
        SELECT * FROM audit_entry WHERE id > span.after_id AND id <= span.last_id AND {{matches}}
        ORDER BY id DESC LIMIT %(limit)s
    ) entry LIMIT %(limit)s
"""


def _statement(given: dict[str, Any]) -> str:
    column = next((name for name in ("task_id", "trace_id") if name in given), None)
    conditions = [_TIME_CONDITIONS.get(name, f"{name} = %({name})s") for name in given if name != column]
    matches = " AND ".join(["id < %(before)s", *conditions])
    if column:
        return _OF_TASKS.format(column=column, matches=matches)
    may_match = [condition for name, condition in _SEAL_CONDITIONS.items() if name in given]
    if "principal" in given and "capability" in given:  # both may be in every range, and yet never meet
        may_match.append("terms @> ARRAY['call:' || %(principal)s || '>' || %(capability)s]")
    return (_BY_SEALS if may_match else _NEWEST).format(may_match=" AND ".join(may_match), matches=matches)


def _fill_in_summaries(entries: list[Entry]) -> None:
    lacking = [entry for entry in entries if entry.summary is None and entry.task_seq is not None]
    accepted = Entry.objects.filter(action=ACCEPTED, task_seq__in={entry.task_seq for entry in lacking})
    summaries = dict(accepted.values_list("task_seq", "summary"))
    for entry in lacking:
        entry.summary = summaries.get(entry.task_seq)


def search(filters: Filters, *, cursor: int | None = None, limit: int = 100) -> Page:
    """One page of matching entries. Pass its `next` as `cursor` for the page after it."""
    given = filters.given()
    bounds = {"before": _END_OF_LOG if cursor is None else cursor, "limit": limit + 1}
    entries = list(Entry.objects.raw(_statement(given), given | bounds))
    items = entries[:limit]
    _fill_in_summaries(items)
    return Page(items, items[-1].id if len(entries) > limit else None)
