"""Batches are spaced out only in a dense stream. The clock is simulated."""

import asyncio
from types import SimpleNamespace

import pytest

from dispatch.store import pacing

GAP, BATCH_SECONDS = 0.004, 0.001


@pytest.fixture
def waits(monkeypatch):
    """Runs batches of the given sizes back to back, and returns how long each waited for its turn."""
    clock = SimpleNamespace(now=100.0)

    async def sleep(seconds):
        clock.now += seconds

    monkeypatch.setattr(pacing, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(pacing, "asyncio", SimpleNamespace(sleep=sleep))

    async def run(sizes):
        pace, found = pacing.Pace(GAP), []
        for size in sizes:
            asked_at = clock.now
            await pace.next_turn()
            found.append(clock.now - asked_at)
            pace.count(size)
            clock.now += BATCH_SECONDS
        return found

    return lambda sizes: asyncio.run(run(sizes))


def test_a_caller_who_sends_one_task_after_another_never_waits(waits):
    assert not any(waits([1] * 2000))


def test_a_dense_stream_waits_out_the_gap_and_no_longer(waits):
    assert waits([8] * 500)[100:] == pytest.approx([GAP - BATCH_SECONDS] * 400)


def test_the_waiting_ends_when_the_stream_thins(waits):
    assert not any(waits([1000] * 50 + [1] * 300)[-100:])
