"""The token bucket behind both kinds of rate limit."""

from datetime import datetime

from dispatch.rules.policy import RateLimit


def tokens_at(now: datetime, limit: RateLimit, stored: tuple[float, datetime] | None) -> float:
    burst = limit.burst or max(limit.qps, 1)
    if stored is None:
        return burst
    tokens, at = stored
    return min(burst, tokens + limit.qps * max((now - at).total_seconds(), 0))


def seconds_until_next(tokens: float, limit: RateLimit) -> float:
    return max(1 - tokens, 0) / limit.qps
