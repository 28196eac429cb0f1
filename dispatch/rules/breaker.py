"""One agent's recent record for one capability: failure rate, breaker and rest after a refusal."""

from datetime import datetime, timedelta

import msgspec
from msgspec.structs import replace

from dispatch.rules.outcomes import Outcome
from dispatch.rules.policy import Settings

HALF_LIFE_SECONDS = 15
LATEST_WEIGHT = 0.2
NEGLIGIBLE_RATE = 0.01
MAX_PAUSE_SECONDS = 60
SHORTEST_REST_SECONDS = 0.25
DEFAULT_REST_SECONDS = 1


class Standing(msgspec.Struct, frozen=True, omit_defaults=True):
    rate: float = 0
    rated_at: datetime | None = None
    streak: int = 0
    pause: float = 0
    open_until: datetime | None = None  # stays set after the pause, until a trial succeeds
    resting_until: datetime | None = None
    unreachable: bool = False

    def failure_rate(self, now: datetime) -> float:
        if self.rated_at is None:
            return 0
        faded: float = self.rate * 0.5 ** (max((now - self.rated_at).total_seconds(), 0) / HALF_LIFE_SECONDS)
        return faded if faded >= NEGLIGIBLE_RATE else 0

    def is_open(self, now: datetime) -> bool:
        return self.open_until is not None and now < self.open_until

    def is_resting(self, now: datetime) -> bool:
        return self.resting_until is not None and now < self.resting_until

    @property
    def on_trial(self) -> bool:
        """It gets one task at a time, and counts as nobody, until it answers well."""
        return self.unreachable or self.open_until is not None


CLEAN = Standing()


def after(standing: Standing, outcome: Outcome, settings: Settings, now: datetime) -> Standing:
    if outcome.cause == "us":
        return standing
    standing = replace(standing, unreachable=outcome.cause == "unreachable")
    if outcome.kind == "refused":
        rest = DEFAULT_REST_SECONDS if outcome.retry_after is None else max(outcome.retry_after, SHORTEST_REST_SECONDS)
        standing = replace(standing, resting_until=now + timedelta(seconds=rest))
    if outcome.kind == "accepted" or outcome.cause == "busy":
        return standing
    rate = standing.failure_rate(now) * (1 - LATEST_WEIGHT)
    if outcome.kind in ("succeeded", "rejected"):
        rest_left = standing.resting_until if standing.is_resting(now) else None
        return Standing(rate, now, resting_until=rest_left) if rate or rest_left else CLEAN
    standing = replace(standing, rate=rate + LATEST_WEIGHT, rated_at=now, streak=standing.streak + 1)
    # Failures of attempts that were already under way do not lengthen the pause; only a failed trial does.
    if standing.streak < settings.breaker_failures or standing.is_open(now):
        return standing
    pause = max(min(standing.pause * 2, MAX_PAUSE_SECONDS), settings.breaker_pause_seconds)
    return replace(standing, pause=pause, open_until=now + timedelta(seconds=pause))
