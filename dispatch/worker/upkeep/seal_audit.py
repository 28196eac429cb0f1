"""Seals new audit entries."""

from audit import sealing

EVERY_SECONDS = 5


def run() -> bool:
    return sealing.seal()
