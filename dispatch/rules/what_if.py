"""How recorded routing decisions would have gone under other weights."""

from collections.abc import Sequence

from dispatch.rules.policy import Weights
from dispatch.rules.scoring import Scored, Scorer

_STORED_PRECISION = 0.01  # signals are stored rounded


def winner(candidates: Sequence[Scored], weights: Weights, scorer: Scorer) -> str:
    """The first candidate is the one that got the task, and keeps it on a tie."""
    chosen = candidates[0]
    # A retry or a canary's share passed over the best score, and would do so again.
    if chosen.score < max(candidate.score for candidate in candidates) - _STORED_PRECISION:
        return chosen.signals.agent_id
    again = [Scored.of(candidate.signals, weights, scorer) for candidate in candidates]
    best = max(scored.score for scored in again)
    return next(scored for scored in again if scored.score >= best - _STORED_PRECISION).signals.agent_id
