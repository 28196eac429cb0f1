"""A complete HTTP agent: it registers, beats, checks signatures and answers deliveries."""

import asyncio
import contextlib
import logging
import math
import random
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

from aiohttp import web
from standardwebhooks import Webhook, WebhookVerificationError

from reach_site.demo.client import Client, Json, Refused

HEARTBEAT_SECONDS = 2
logger = logging.getLogger(__name__)


class Failure(Exception):
    """An error reply. Without `retryable`, the service cannot know whether the action took place."""

    def __init__(self, status: int, error: str, **flags: bool) -> None:
        self.status = status
        self.body = {"error": error, **flags}


@dataclass
class Agent:
    agent_id: str
    principal: str
    capabilities: list[Json]
    handle: Callable[["Agent", Json], Awaitable[Json]]
    max_concurrency: int = 16
    background_load: float = 0.1
    shifts: tuple[float, float] | None = None  # seconds present, then seconds gone without a word
    client: Client = field(init=False)
    _secret: str = field(default="", init=False)
    _phase: float = field(default_factory=lambda: random.uniform(0, math.tau), init=False)
    _in_flight: int = field(default=0, init=False)

    async def open(self, client: Client, port: int = 0) -> None:
        self.client = client
        self._runner = web.ServerRunner(web.Server(self._receive, access_log=None), shutdown_timeout=1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", port).start()
        self._port = self._runner.addresses[0][1]
        await self._register()

    async def close(self) -> None:
        await self._runner.cleanup()

    async def run(self) -> None:
        while self.shifts:
            present, gone = self.shifts
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._keep_beating(), present)
            await self.close()
            await asyncio.sleep(gone)
            await self.open(self.client, self._port)
        await self._keep_beating()

    async def hand_on(self, delivery: Json, capability: str, payload: Json, **fields: Any) -> str:
        """Submit the next step of a chain, and return its id."""
        try:
            parent = {"parent_task_id": delivery["task_id"], "source": self.agent_id, "context": delivery["context"]}
            return str((await self.client.submit(capability, payload, **parent, **fields))["task_id"])
        except Refused as refusal:
            raise Failure(422, f"{capability} was refused: {refusal}", retryable=False) from refusal

    async def _register(self) -> None:
        registration = {
            "agent_id": self.agent_id,
            "skills": [capability["name"] for capability in self.capabilities],
            "capabilities": self.capabilities,
            "endpoint": f"http://127.0.0.1:{self._port}/",
            "heartbeat_interval": HEARTBEAT_SECONDS,
            "max_concurrency": self.max_concurrency,
            "load_level": self.background_load,
            "tags": ["demo"],
        }
        self._secret = (await self.client.call("POST", "/agents", registration))["signing_secret"]

    async def _keep_beating(self) -> None:
        while True:
            await asyncio.sleep(HEARTBEAT_SECONDS)
            try:
                await self._beat()
            except Refused as refusal:  # Someone trying the console may have revoked its key.
                logger.warning("%s was refused: %s", self.agent_id, refusal)

    async def _beat(self) -> None:
        other_work = self.background_load + 0.2 * (1 + math.sin(time.time() / 8 + self._phase))
        load = min(1, other_work + self._in_flight / self.max_concurrency)
        try:
            await self.client.call("POST", f"/agents/{self.agent_id}/heartbeat", {"load_level": round(load, 2)})
        except Refused as refusal:
            if refusal.status != 404:
                raise
            await self._register()

    async def _receive(self, request: web.BaseRequest) -> web.Response:
        if not self._secret:
            return web.Response(status=503, headers={"Retry-After": "1"})
        self._in_flight += 1
        try:
            delivery = Webhook(self._secret).verify(await request.read(), dict(request.headers))
            return web.json_response(await self.handle(self, delivery))
        except WebhookVerificationError:
            return web.json_response({"error": "The signature is not valid."}, status=401)
        except Failure as failure:
            return web.json_response(failure.body, status=failure.status)
        finally:
            self._in_flight -= 1
