"""Waiting tasks stand in lanes. The same agents can take all of a lane, so a blocked one is skipped whole."""

import functools
import hashlib
import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple, TypeVar

import msgspec

from dispatch.rules.task import Request, State

T = TypeVar("T")


class Lane(NamedTuple):
    capability: str
    version: str | None
    tenant: str | None
    pinned_agent: str | None
    priority: int
    principal: str


def lane_of(request: Request, state: State) -> Lane:
    return Lane(
        state.capability, state.version, request.tenant, state.pinned_agent, request.priority, request.principal
    )


@functools.lru_cache(maxsize=16384)
def stored_lane(lane: Lane) -> tuple[int, str]:
    """A short key to index by, and the text that `read_lane` reads."""
    route = msgspec.json.encode(lane)
    return int.from_bytes(hashlib.sha256(route).digest()[:8], signed=True), route.decode()


@functools.lru_cache(maxsize=16384)
def read_lane(route: str) -> Lane:
    return msgspec.json.decode(route, type=Lane)


def in_turn(lanes: Mapping[Lane, Iterable[T]], last_served: Mapping[Lane, int]) -> Iterator[T]:
    """Capabilities take turns; within one, higher priority first, then principals in turn, then by age.

    Whoever was served longest ago goes first, which keeps it fair when only one slot is free at a time.
    """
    capabilities: dict[str, dict[int, list[Iterable[T]]]] = defaultdict(lambda: defaultdict(list))
    latest: dict[str, int] = {}
    for lane in sorted(lanes, key=lambda lane: last_served.get(lane, 0)):
        capabilities[lane.capability][lane.priority].append(lanes[lane])
        latest[lane.capability] = last_served.get(lane, 0)
    return _alternate(_by_priority(capabilities[name]) for name in sorted(latest, key=latest.__getitem__))


def _by_priority(levels: dict[int, list[Iterable[T]]]) -> Iterator[T]:
    return itertools.chain.from_iterable(_alternate(levels[priority]) for priority in sorted(levels, reverse=True))


def _alternate(sources: Iterable[Iterable[T]]) -> Iterator[T]:
    turns = [iter(source) for source in sources]
    while len(turns) > 1:
        remaining = []
        for turn in turns:
            for item in turn:
                yield item
                remaining.append(turn)
                break
        turns = remaining
    for turn in turns:
        yield from turn
