"""Serve the ASGI application from this process, with aiohttp on uvloop."""

import asyncio
import json
import logging
import signal
import socket
from typing import TYPE_CHECKING

import uvloop
from aiohttp import web
from aiohttp.http import HttpProcessingError
from django.conf import settings
from django.utils.module_loading import import_string

from reach_site.errors import SetupError
from reach_site.exchange import Exchange

if TYPE_CHECKING:
    from dispatch.api.handler import Application

log = logging.getLogger(__name__)

# Time for ordinary requests to finish on a stop. Long polls are then told to repeat themselves.
STOP_GRACE_SECONDS = 2
IDLE_SECONDS = 30
LONGEST_LINE = 32 * 1024  # of a request's head
# Many clients read no answer until they have sent everything, and lose it if the connection closes first.
DISCARD_SECONDS = 5

STOPPING_HEADERS = {"Content-Type": "application/problem+json", "Retry-After": "1"}
STOPPING_BODY = json.dumps(
    {"status": 503, "code": "unavailable", "detail": "This server is stopping. Repeat the request."}
).encode()


def check_port() -> str:
    """Return the address to listen on, or say why it cannot be had."""
    host, port = settings.REACH_HOST, settings.REACH_PORT
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, *_, address = min(found, key=lambda entry: entry[0])  # IPv4 first
        with socket.socket(family) as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            probe.bind(address)
    except OSError as error:
        raise SetupError(
            f"Cannot listen on {host}:{port} ({error.strerror}). Choose another REACH_PORT or REACH_HOST."
        ) from error
    return str(address[0])


class Server(web.Server):
    def __init__(self, application: "Application") -> None:
        super().__init__(
            self._handle,
            logger=log,
            access_log=None,
            keepalive_timeout=IDLE_SECONDS,
            lingering_time=DISCARD_SECONDS,
            max_line_size=LONGEST_LINE,
            max_field_size=LONGEST_LINE,
            auto_decompress=False,
        )
        self._application = application
        self._open: dict[web.RequestHandler, tuple[Exchange, asyncio.Task]] = {}

    def connection_lost(self, handler: web.RequestHandler, exc: BaseException | None = None) -> None:
        super().connection_lost(handler, exc)
        if handler in self._open:
            self._open[handler][0].end()

    async def stop(self) -> None:
        for connection in self.connections:
            if connection not in self._open:
                connection.force_close()
        stopping = asyncio.create_task(self.shutdown(2 * STOP_GRACE_SECONDS))
        await asyncio.wait([stopping], timeout=STOP_GRACE_SECONDS)
        for _, task in self._open.values():
            task.cancel()
        await asyncio.wait([stopping], timeout=STOP_GRACE_SECONDS)  # A stalled client could keep it open for ever.

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        exchange, task = Exchange(request), asyncio.current_task()
        assert task is not None
        self._open[request.protocol] = exchange, task
        try:
            await self._application(exchange.scope(), exchange.receive, exchange.send)
        except asyncio.CancelledError:
            if exchange.response is None:
                return web.Response(body=STOPPING_BODY, status=503, headers=STOPPING_HEADERS)
        finally:
            del self._open[request.protocol]
        if exchange.response is None or not exchange.is_answered:
            request.protocol.force_close()  # so that a broken-off download does not look whole
            raise ConnectionError
        return exchange.response


def serve() -> None:
    # A malformed request is the client's fault, and the complaint would quote it, key and all.
    log.addFilter(lambda record: not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError)))
    uvloop.run(_serve_until_signal(check_port(), import_string(settings.ASGI_APPLICATION)))


async def _serve_until_signal(address: str, application: "Application") -> None:
    loop, stopping = asyncio.get_running_loop(), asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, stopping.set)
    async with application.running():
        server = Server(application)
        listener = await loop.create_server(server, address, settings.REACH_PORT, backlog=4096)
        await stopping.wait()
        listener.close()
        await server.stop()
