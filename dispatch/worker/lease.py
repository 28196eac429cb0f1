"""A worker's right to hold attempts."""

import logging
import time

from dispatch.store import database

log = logging.getLogger(__name__)
LEASE_SECONDS = 10
RENEW_SECONDS = 2
_MARGIN_SECONDS = 1

_UNTIL = f"now() + interval '{LEASE_SECONDS} s'"
_ENLIST = f"insert into dispatch_worker (name, lease_until) values (%(name)s, {_UNTIL}) returning id"
_RENEW = f"update dispatch_worker set lease_until = {_UNTIL}, in_flight = %(in_flight)s where id = %(id)s returning id"
_RESIGN = "delete from dispatch_worker where id = %(id)s"


class Lease:
    def __init__(self, name: str) -> None:
        self.name, self.worker_id = name, 0
        self._renewed_at = self._contact_since = -float("inf")

    @property
    def is_valid(self) -> bool:
        return time.monotonic() < self._renewed_at + LEASE_SECONDS - _MARGIN_SECONDS

    @property
    def may_reap(self) -> bool:
        """After an outage every lease has lapsed, and live workers need a whole period to renew theirs."""
        unbroken = time.monotonic() - self._renewed_at < 2 * RENEW_SECONDS
        return unbroken and time.monotonic() - self._contact_since >= LEASE_SECONDS

    async def renew(self, in_flight: int) -> None:
        asked_at = time.monotonic()
        try:
            if not await database.fetch(_RENEW, {"id": self.worker_id, "in_flight": in_flight}):
                if self.worker_id:
                    log.warning("This worker was taken for dead, and carries on under a new lease")
                ((self.worker_id,),) = await database.fetch(_ENLIST, {"name": self.name})
        except Exception:
            self._contact_since = float("inf")
            raise
        if time.monotonic() - self._renewed_at >= 2 * RENEW_SECONDS or self._contact_since == float("inf"):
            self._contact_since = time.monotonic()
        self._renewed_at = asked_at

    async def resign(self) -> None:
        await database.fetch(_RESIGN, {"id": self.worker_id})
