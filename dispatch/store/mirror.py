"""Keeps this process's copy of the registry and the configuration in step with Postgres."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Any

import msgspec
from django.db.models import QuerySet

from dispatch.models import Agent, ApiKey, Capability, Familiarity, Instance, Principal, Routing, TrackRecord
from dispatch.rules.breaker import Standing
from dispatch.store import clock, database
from dispatch.store.batching import Batcher
from dispatch.store.loop import in_thread

POLL_SECONDS = 0.4
CHANGES_KEPT_SECONDS = 120

# Changes that the given snapshot could not see. Comparing ids instead would miss a slow transaction's.
UNSEEN = """
    from dispatch_indexchange
    where xid >= pg_snapshot_xmin(%(snapshot)s::text::pg_snapshot)::text::bigint
      and not pg_visible_in_snapshot(xid::text::xid8, %(snapshot)s::text::pg_snapshot)
"""
_POLL = f"""
    select pg_current_snapshot()::text, clock_timestamp(), (select at from dispatch_pulse where id = 1),
           array(select distinct kind || ':' || key {UNSEEN})
"""
Keys = set[str] | None  # None: all
Fresh = dict[str, tuple[Keys, dict[str, Any]]]


def _among(rows: QuerySet[Any], field: str, keys: Keys) -> QuerySet[Any]:
    return rows if keys is None else rows.filter(**{f"{field}__in": keys})


def _nested(rows: Iterable[tuple[str, str, Any]]) -> dict[str, dict[str, Any]]:
    nested: dict[str, dict[str, Any]] = defaultdict(dict)
    for outer, inner, value in rows:
        nested[outer][inner] = value
    return nested


def _instances(keys: Keys) -> dict[str, Any]:
    fields = ("agent_id", "instance_id", "max_concurrency", "load_level", "last_beat_at", "excused_at")
    rows = _among(Instance.objects.all(), "agent_id", keys).values_list(*fields, named=True)
    return _nested((row.agent_id, row.instance_id, row) for row in rows)


def _standings(keys: Keys) -> dict[str, Any]:
    rows = _among(TrackRecord.objects.all(), "agent_id", keys)
    return _nested((row.agent_id, row.capability, msgspec.convert(row.standing, Standing)) for row in rows)


# The keys are the kinds that the triggers write.
_READERS: dict[str, Callable[[Keys], dict[str, Any]]] = {
    "routing": lambda keys: {"1": Routing.current().settings},
    "principal": lambda keys: _among(Principal.objects.all(), "name", keys).in_bulk(),
    "key": lambda keys: {key.digest: key for key in _among(ApiKey.objects.filter(revoked_at=None), "digest", keys)},
    "capability": lambda keys: {row.name: row for row in _among(Capability.objects.all(), "name", keys)},
    "agent": lambda keys: {row.pk: row for row in _among(Agent.objects.filter(left_at=None), "agent_id", keys)},
    "instance": _instances,
    "standing": _standings,
    "familiarity": lambda keys: _nested(
        _among(Familiarity.objects.all(), "agent_id", keys).values_list("agent_id", "source", "successes")
    ),
}


class Mirror:
    def __init__(self, absorb: Callable[[Fresh], None]) -> None:
        self._absorb = absorb
        self.snapshot: str | None = None
        self.pulse_at: datetime | None = None
        self.refreshed_at = -float("inf")
        self._refreshes = Batcher[None, None](self._refresh, most=1_000_000)

    async def refresh(self) -> None:
        """Returns once everything committed before the call is in the copy."""
        await self._refreshes(None)

    async def _refresh(self, calls: list[None]) -> list[None]:
        started, asked_at = time.monotonic(), time.time()
        try:
            ((snapshot, now, pulse_at, changes),) = await database.fetch(_POLL, {"snapshot": self.snapshot})
            clock.align(now, asked_at)
            changed: dict[str, Any] = defaultdict(set)
            for change in changes:
                kind, _, key = change.partition(":")
                changed[kind].add(key)
            if self.snapshot is None or started - self.refreshed_at > CHANGES_KEPT_SECONDS / 2:
                changed = dict.fromkeys(_READERS)
            if changed:
                self._absorb(await in_thread(_read, changed, threads="index"))  # never behind slow requests
        except Exception:
            self.snapshot = None  # after a failover the database may have gone back in time
            raise
        self.snapshot, self.pulse_at, self.refreshed_at = snapshot, pulse_at, started
        return calls


def _read(changed: dict[str, Keys]) -> Fresh:
    return {kind: (keys, _READERS[kind](keys)) for kind, keys in changed.items()}
