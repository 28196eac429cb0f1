"""The capabilities and agents of a run, with the limits that the checker holds them to."""

from typing import NamedTuple

TIMEOUT_MS = 2000
SETTINGS = {
    "timeout_ms": TIMEOUT_MS,
    "backoff_base_ms": 50,
    "no_agent_timeout_ms": 5000,
    "breaker_pause_seconds": 0.25,
}
CAPABILITIES = {
    "read": {"side_effect": False, "max_attempts": 3},
    "read.metered": {"side_effect": False, "max_attempts": 3, "rate_limit": {"qps": 20, "burst": 3}},
    "write": {"side_effect": True, "max_attempts": 2},
    "write.idempotent": {"side_effect": True, "max_attempts": 3},
    "write.pulled": {"side_effect": True, "max_attempts": 2},
    "write.narrow": {"side_effect": True, "max_attempts": 2, "max_concurrency": 8},
    "write.approved": {"side_effect": True, "max_attempts": 2, "requires_approval": True},
}
SHARES = dict(zip(CAPABILITIES, (38, 2, 28, 22, 7, 2.5, 0.5), strict=True))


class Profile(NamedTuple):
    skills: list[str]
    max_concurrency: int
    idempotent: bool = False
    pulls: bool = False


_WRITES = ["write", "write.narrow", "write.approved"]
AGENTS = {
    "reader-1": Profile(["read", "read.metered"], 200),
    "reader-2": Profile(["read", "read.metered"], 200),
    "reader-small": Profile(["read"], 2),
    "writer-1": Profile(_WRITES, 200),
    "writer-2": Profile(_WRITES, 200),
    "writer-small": Profile(["write"], 2),
    "idempotent-1": Profile(["write.idempotent"], 200, idempotent=True),
    "idempotent-2": Profile(["write.idempotent", "write"], 200, idempotent=True),
    "puller-1": Profile(["write.pulled"], 200, pulls=True),
    "puller-2": Profile(["write.pulled", "read"], 8, pulls=True),
}
