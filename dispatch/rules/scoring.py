"""The score of one agent for one task."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec

from dispatch.rules.policy import Weights

FAMILIAR_FROM, FAMILIAR_AT = 3, 10


class Signals(NamedTuple):
    """What is known about a candidate."""

    agent_id: str
    skill_share: float  # of the target and the wanted skills
    successes: int  # with this source
    load: float
    failure_rate: float


class Parts(NamedTuple):
    """The weighted terms, which add up to the score."""

    skill_match: float
    affinity: float
    availability: float
    reliability: float  # zero or less


_FLAT = "[%s" + ",%.7g" * (len(Signals._fields) + len(Parts._fields) - 1) + "]"
_Row = tuple[Any, ...]
_read_rows = msgspec.json.Decoder(list[_Row]).decode
Scorer = Callable[[Signals, Weights], Parts]


def familiarity(successes: int) -> float:
    counted = min(max(successes, FAMILIAR_FROM), FAMILIAR_AT)
    return 50 + 30 * (counted - FAMILIAR_FROM) / (FAMILIAR_AT - FAMILIAR_FROM)


def score(signals: Signals, weights: Weights) -> Parts:
    return Parts(
        weights.skill_match * 100 * signals.skill_share,
        weights.affinity * familiarity(signals.successes),
        weights.availability * 100 * (1 - signals.load),
        0 - weights.reliability * 100 * signals.failure_rate,
    )


class Scored(msgspec.Struct, gc=False):
    score: float
    signals: Signals
    parts: Parts
    _stored: str = ""

    @property
    def agent_id(self) -> str:
        return self.signals.agent_id

    @classmethod
    def of(cls, signals: Signals, weights: Weights, scorer: Scorer) -> "Scored":
        parts = scorer(signals, weights)
        # Rounded, so that scores which differ only by floating-point noise tie.
        return cls(round(sum(parts), 6), signals, parts)

    def stored(self) -> str:
        """A flat array: five of these are kept with every attempt."""
        if not self._stored:
            agent_id, *numbers = *self.signals, *self.parts
            self._stored = _FLAT % (msgspec.json.encode(agent_id).decode(), *numbers)
        return self._stored

    def document(self) -> dict[str, Any]:
        signals = self.signals._asdict()
        parts = {name: round(part, 4) for name, part in self.parts._asdict().items()}
        return {"agent_id": signals.pop("agent_id"), "score": round(self.score, 4), "parts": parts, **signals}


def read_candidates(stored: str) -> list[Scored]:
    return [_read_candidate(row) for row in _read_rows(stored)]


def describe_candidates(stored: str) -> list[dict[str, Any]]:
    """Do not edit these: an agent's score repeats from task to task, so they are shared."""
    return [_describe_candidate(row) for row in _read_rows(stored)]


def _read_candidate(row: _Row) -> Scored:
    split = len(Signals._fields)
    return Scored(round(sum(row[split:]), 4), Signals(*row[:split]), Parts(*row[split:]))


@functools.lru_cache(maxsize=8192)
def _describe_candidate(row: _Row) -> dict[str, Any]:
    return _read_candidate(row).document()
