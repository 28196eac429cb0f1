"""A scriptable HTTP agent on loopback."""

import asyncio
import functools
import inspect
import json
import threading
import time
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from aiohttp import web

from tests.support.stack import free_port


@dataclass
class Reply:
    """`body` is sent as JSON unless it is bytes. `hang` waits for `release()`; `reset` drops the connection."""

    body: Any = field(default_factory=dict)
    status: int = 200
    headers: dict = field(default_factory=dict)
    delay: float = 0
    hang: bool = False
    reset: bool = False


@dataclass
class Delivery:
    """One request as it arrived. `delivery["task_id"]` reads its JSON body."""

    raw: bytes
    headers: Mapping[str, str]
    request: web.BaseRequest
    at: float

    @functools.cached_property
    def json(self):
        return json.loads(self.raw)

    def __getitem__(self, name):
        return self.json[name]


@functools.cache
def _loop():
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


def _run(coroutine):
    return asyncio.run_coroutine_threadsafe(coroutine, _loop()).result(20)


class FakeAgent:
    """Answers with the scripted replies, then with `reply`; by default with {"echo": PAYLOAD}.

    A reply is a Reply, a JSON value, an aiohttp response, or a function of the Delivery that returns one of these.
    A plain function runs in a thread, so it may call the API.
    """

    def __init__(self, reply=None, tls=None):
        self.reply = reply if reply is not None else self._echo
        self.deliveries = []
        self.in_flight = self.peak = 0
        self.port = free_port()
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}/"
        self._tls = tls
        self._script = deque()
        self._released = asyncio.Event()
        self._listener = None

    @property
    def task_ids(self):
        return [delivery["task_id"] for delivery in self.deliveries]

    def script(self, *replies):
        self._script.extend(replies)
        return self

    def release(self):
        """Let hanging replies answer, now and from now on."""
        _loop().call_soon_threadsafe(self._released.set)

    def start(self):
        _run(self._start())
        return self

    def stop(self):
        """Close the port and drop open connections, as a crash does. `start()` opens the same port again."""
        if self._listener:
            _run(self._stop())

    async def _start(self):
        self._server = web.Server(self._handle, access_log=None, handler_cancellation=True)
        self._listener = await _loop().create_server(self._server, "127.0.0.1", self.port, backlog=4096, ssl=self._tls)

    async def _stop(self):
        self._listener.close()
        self._listener = None
        for connection in self._server.connections:
            if connection.transport:
                connection.transport.abort()
        await asyncio.sleep(0)

    async def _handle(self, request):
        delivery = Delivery(await request.content.read(), request.headers, request, time.time())
        self.deliveries.append(delivery)
        self.in_flight += 1
        self.peak = max(self.peak, self.in_flight)
        try:
            return await self._answer(delivery, self._script.popleft() if self._script else self.reply)
        finally:
            self.in_flight -= 1

    async def _answer(self, delivery, reply):
        if callable(reply):
            reply = await (
                reply(delivery) if inspect.iscoroutinefunction(reply) else asyncio.to_thread(reply, delivery)
            )
        if isinstance(reply, web.StreamResponse):
            return reply
        if not isinstance(reply, Reply):
            reply = Reply(reply)
        if reply.hang:
            await self._released.wait()
        await asyncio.sleep(reply.delay)
        if reply.reset:
            delivery.request.transport.abort()
        if isinstance(reply.body, bytes):
            return web.Response(body=reply.body, status=reply.status, headers=reply.headers)
        return web.json_response(reply.body, status=reply.status, headers=reply.headers)

    @staticmethod
    async def _echo(delivery):
        body = delivery.json if delivery.raw else {}
        return {"echo": body.get("payload", body)}
