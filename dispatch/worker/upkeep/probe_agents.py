"""Probes each agent that asks for it, every `scan_interval_seconds`."""

from dispatch.services import probing
from dispatch.store import runtime

EVERY_SECONDS = 1
ONLY_IF = "select from dispatch_agent where heartbeat_interval is null"


def run() -> None:
    if due := probing.take_due():
        runtime.call(probing.start(due))
