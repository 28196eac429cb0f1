"""One process's registration as an agent, kept alive by heartbeats."""

import asyncio
import email.utils
import time
import uuid
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from agent_reach import background, values
from agent_reach.connection import Connection, Reply, log, segment
from agent_reach.errors import NotFound, RateLimited, ReachError, Unavailable


class Presence:
    def __init__(self, connection: Connection, registration: dict[str, Any], load: Callable[[], float]) -> None:
        self.agent_id: str = registration["agent_id"]
        self.path = f"/agents/{segment(self.agent_id)}"
        self.signing_secret: str | None = None
        self._connection, self._load = connection, load
        self._instance = {"instance_id": uuid.uuid4().hex}
        self._registration = {name: value for name, value in registration.items() if value is not None}
        self._interval: float = 1
        self._clock_offset: float = 0
        self._beating: Future[None] | None = None
        self._leaving = False

    @property
    def registered(self) -> bool:
        return self.signing_secret is not None and not self._leaving

    def now(self) -> float:
        """The service's time, so that a wrong clock here neither refuses every delivery nor accepts a late one."""
        return time.time() + self._clock_offset

    async def join(self) -> None:
        """A refusal is raised. An outage is not: the agent registers when the service is back."""
        try:
            await self.register()
        except (Unavailable, RateLimited) as error:
            log.warning("%s Agent %s will register when it can.", error, self.agent_id)
        self._beating = background.start(self._keep_beating())

    async def leave(self) -> None:
        self._leaving = True
        if self._beating:
            self._beating.cancel()
        try:
            await self._connection.request("DELETE", self.path, query=self._instance, retry_for=0.2)
        except NotFound:
            pass
        except (ReachError, RuntimeError) as error:  # At interpreter exit, no thread can start to look up a name.
            log.warning("Agent %s could not deregister, and will be marked dead: %s", self.agent_id, error)

    async def register(self) -> None:
        reply = (await self._post("/agents", self._registration)).json()
        self.signing_secret, self._interval = reply["signing_secret"], reply["heartbeat_interval"]
        log.info("Agent %s registered with %s", self.agent_id, ", ".join(self._registration["skills"]))

    async def _keep_beating(self) -> None:
        failing = False
        while True:
            await asyncio.sleep(min(self._interval, 1) if failing else self._interval)
            try:
                await self._beat()
                failing = False
            except Exception as error:
                if not failing:
                    log.warning("Heartbeats of agent %s are failing: %s", self.agent_id, error)
                failing = True

    async def _beat(self) -> None:
        if not self.registered:
            return await self.register()
        try:
            await self._post(f"{self.path}/heartbeat", {})
        except NotFound:
            if not self._leaving:
                await self.register()

    async def _post(self, path: str, fields: dict[str, Any]) -> Reply:
        body = values.encode({**fields, **self._instance, "load_level": min(max(float(self._load()), 0), 1)})
        sent_at = time.time()
        reply = await self._connection.request("POST", path, body, retry_for=0.2)
        if date := email.utils.parsedate_tz(reply.headers.get("Date")):
            # The header is coarse and was written some time during the exchange: only a clear difference counts.
            theirs = email.utils.mktime_tz(date)
            self._clock_offset = 0 if sent_at - 3 < theirs < time.time() + 1 else theirs + 0.5 - time.time()
        return reply
