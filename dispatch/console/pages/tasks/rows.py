"""Tasks as the rows of a table. A row never loads a payload or a result."""

from typing import Any

import msgspec
from django.db.models import F
from django.db.models.functions import Left

from dispatch.models import TaskState
from dispatch.services.task_lists import TaskFilter, matching

SEARCH_SECONDS = 0.04
ERROR_CHARACTERS = 300
_OF_STATE = ("pk", "revision", "status", "reason", "capability", "agent_id", "attempt_count", "claimed_by", "since")
_OF_REQUEST = ("target_capability", "source", "trace_id", "business_key", "parent_task_id", "depth", "created_at")
Row = dict[str, Any]


class _ErrorReply(msgspec.Struct):
    error: str


def rows_of(seqs: list[int]) -> list[Row]:
    found = TaskState.objects.filter(pk__in=seqs).values(
        *_OF_STATE,
        "finished_at",
        **{name: F(f"task__{name}") for name in _OF_REQUEST},
        id=F("task__task_id"),
        last_error=Left("error", ERROR_CHARACTERS),
    )
    by_seq: dict[int, Row] = {row["pk"]: {**row, "last_error": gist(row["last_error"])} for row in found}
    return [by_seq[seq] for seq in seqs if seq in by_seq]


def gist(error: str | None) -> str:
    """The message of an error reply, without the JSON around it."""
    try:
        return msgspec.json.decode(error or "", type=_ErrorReply).error
    except ValueError:
        return error or ""


def page_of(wanted: TaskFilter, cursor: int | None, size: int, oldest_first: bool = False) -> dict[str, Any]:
    """`cut_short`: the search paused before it had a full page."""
    found = matching(wanted).find(cursor, size, SEARCH_SECONDS, oldest_first)
    cut_short = found.next is not None and len(found.seqs) < size
    return {"rows": rows_of(found.seqs), "next": found.next, "cut_short": cut_short}
