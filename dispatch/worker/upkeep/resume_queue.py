"""Drains the operator queue of tasks that only waited out an outage."""

from dispatch.services import resuming
from dispatch.store import runtime

EVERY_SECONDS = 2


def run() -> bool:
    return runtime.call(resuming.resume_parked())
