"""Collects the results of long A2A tasks, and passes cancellations on."""

from dispatch.services import following
from dispatch.store import runtime

EVERY_SECONDS = 2
ONLY_IF = "select from dispatch_slot where worker_id = 0 and reference is not null"


def run() -> None:
    if accepted := following.accepted_attempts():
        runtime.call(following.start(accepted))
