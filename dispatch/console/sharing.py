"""Lets all open consoles share one answer, so that twenty cost little more than one."""

import threading
import time
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

T = TypeVar("T")
_MOST_KEPT = 200


class _Answer:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.until = 0.0
        self.value: Any = None


_answers: dict[Hashable, _Answer] = {}


def shared(key: Hashable, compute: Callable[[], T], seconds: float = 0.3) -> T:
    """Those who ask while the answer is being worked out wait for it.

    The default is short, because a part's age comes on top of the age at which its page is refreshed.
    """
    if len(_answers) > _MOST_KEPT:  # keys hold filters, which users choose
        _answers.clear()
    answer = _answers.setdefault(key, _Answer())
    with answer.lock:
        if (now := time.monotonic()) >= answer.until:
            answer.value, answer.until = compute(), now + seconds
        return answer.value
