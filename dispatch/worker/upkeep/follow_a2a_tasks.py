"""Collects the results of long A2A tasks, and passes cancellations on."""

from dispatch.services import following
from dispatch.store import runtime

EVERY_SECONDS = 2


def run() -> None:
    if accepted := following.accepted_attempts():
        runtime.call(following.start(accepted))
