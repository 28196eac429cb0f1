"""Raises and clears alerts."""

from dispatch.services import alerts
from dispatch.store import runtime

EVERY_SECONDS = alerts.EVERY_SECONDS


def run() -> None:
    runtime.call(alerts.evaluate())
