"""Ids. Those that are indexed rise with time, which keeps an index's hot pages few. All skip `uuid`'s slow classes."""

import os
import time

from dispatch.rules import documents

_spare: list[str] = []
os.register_at_fork(after_in_child=_spare.clear)


def _random_digits() -> str:
    """Thirty of them. They are drawn in bulk, because each draw gives up the interpreter's lock."""
    try:
        return _spare.pop()
    except IndexError:
        _spare.extend(os.urandom(15 * 256).hex(" ", 15).split())
        return _random_digits()


def _as_uuid(digits: str, version: str) -> str:
    return f"{digits[:8]}-{digits[8:12]}-{version}{digits[12:15]}-a{digits[15:18]}-{digits[18:30]}"


def trace_id() -> str:
    """Samplers read the last 64 bits, so those are wholly random."""
    return f"{time.time_ns() // 1_000_000:012x}{_random_digits()[:20]}"


def task_id() -> str:
    return _as_uuid(trace_id(), "7")


def random_id() -> str:
    return _as_uuid(_random_digits(), "4")


def derived_id(*parts: str) -> str:
    return _as_uuid(documents.digest(parts), "8")
