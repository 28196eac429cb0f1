"""Drains the operator queue of tasks that only waited out an outage."""

from dispatch.services import resuming
from dispatch.store import runtime

EVERY_SECONDS = 2
ONLY_IF = """
    select from dispatch_taskstate where status = 'manual'
    union all select from dispatch_capability where outage_since is not null
"""


def run() -> bool:
    return runtime.call(resuming.resume_parked())
