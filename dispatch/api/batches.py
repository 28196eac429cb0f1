"""A batch's body, cut into its tasks without reading them, so that a bad one spoils no other."""

import re
from collections.abc import Iterator

import msgspec

from dispatch.api.routes import read_body
from dispatch.rules.problems import Problem
from dispatch.rules.requests import ABSENT
from dispatch.rules.values import MAX_BATCH, MIB, Strict

_GROUP_BYTES = MIB // 2
_MOST_BLANKED = 100_000  # each costs time and memory
_NOT_JSON = re.compile(rb"NaN|Infinity|(?<=\\u)[dD]")

# A list would be read to its end before its length is checked, and 32 MiB of `0,` takes a gigabyte.
_Tasks = msgspec.defstruct(
    "_Tasks", [(f"task{n}", msgspec.Raw, ABSENT) for n in range(MAX_BATCH)], array_like=True, forbid_unknown_fields=True
)
_Batch = msgspec.defstruct("_Batch", [("tasks", _Tasks)], bases=(Strict,))


def groups(body: bytes) -> Iterator[list[bytes]]:
    """The tasks in order, as many at a time as can be parsed without holding up other requests."""
    group, size = [], 0
    for task in _tasks(body):
        group.append(task)
        if (size := size + len(task)) >= _GROUP_BYTES:
            yield group
            group, size = [], 0
    yield group


def _tasks(body: bytes) -> list[bytes]:
    try:
        return _split(body)
    except Problem as problem:
        if problem.code != "invalid_json":
            raise
    # Digits in place of what Python's encoder adds to JSON leave every task where it was.
    readable = _NOT_JSON.sub(lambda found: b"1" * len(found[0]), body, _MOST_BLANKED)
    tasks, end = [], 0
    for task in _split(readable):
        start = readable.index(task, end)
        tasks.append(body[start : (end := start + len(task))])
    return tasks


def _split(body: bytes) -> list[bytes]:
    try:
        tasks = msgspec.structs.astuple(read_body(body, _Batch).tasks)
    except Problem as problem:
        if f"length {MAX_BATCH}" in problem.detail:  # the library names no field here
            raise Problem("invalid_request", f"`tasks` may hold up to {MAX_BATCH} tasks; send more batches.") from None
        raise
    return [bytes(task) for task in tasks if task]
