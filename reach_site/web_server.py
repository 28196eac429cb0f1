"""Serve the ASGI application from this process, with aiohttp on uvloop."""

import asyncio
import logging
import signal
import socket
from typing import TYPE_CHECKING

import uvloop
from aiohttp import web
from aiohttp.http import HttpProcessingError
from django.conf import settings
from django.utils.module_loading import import_string

from dispatch.rules.problems import Problem
from reach_site.errors import SetupError
from reach_site.exchange import SERVER, Exchange

if TYPE_CHECKING:
    from dispatch.api.handler import Application

log = logging.getLogger(__name__)

# Time for ordinary requests to finish on a stop. Long polls are then told to repeat themselves.
STOP_GRACE_SECONDS = 2
IDLE_SECONDS = 30
LONGEST_LINE, MOST_HEADERS = 32 * 1024, 100
# Many clients read no answer until they have sent everything, and lose it if the connection closes first.
DISCARD_SECONDS = 5

_MALFORMED = Problem(
    "invalid_http", f"Send HTTP/1.1, with up to {MOST_HEADERS} headers and no line over {LONGEST_LINE} bytes."
)
_STOPPING = Problem("unavailable", "This server is stopping. Repeat the request.")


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


def _refusal(problem: Problem) -> web.Response:
    headers = [SERVER, ("Retry-After", "1")] if problem is _STOPPING else [SERVER]
    response = web.json_response(
        problem.document(), status=problem.status, headers=headers, content_type="application/problem+json"
    )
    response.force_close()
    return response


class _Connection(web.RequestHandler):
    def handle_error(
        self, request: web.BaseRequest, status: int = 500, exc: BaseException | None = None, message: str | None = None
    ) -> web.StreamResponse:
        """The library would quote a malformed request, key and all, in the log and in its answer."""
        if isinstance(exc, HttpProcessingError):
            return _refusal(_MALFORMED)
        return super().handle_error(request, status, exc, message)


class Server(web.Server):
    def __init__(self, application: "Application") -> None:
        super().__init__(self._handle)
        self._application = application
        self._open: dict[web.RequestHandler, tuple[Exchange, asyncio.Task]] = {}

    def __call__(self) -> web.RequestHandler:
        return _Connection(
            self,
            loop=asyncio.get_running_loop(),
            logger=log,
            access_log=None,  # type: ignore[arg-type]
            keepalive_timeout=IDLE_SECONDS,
            lingering_time=DISCARD_SECONDS,
            max_line_size=LONGEST_LINE,
            max_field_size=LONGEST_LINE,
            max_headers=MOST_HEADERS,
            auto_decompress=False,
        )

    def connection_lost(self, handler: web.RequestHandler, exc: BaseException | None = None) -> None:
        super().connection_lost(handler, exc)
        if handler in self._open:
            self._open[handler][0].end()

    async def stop(self) -> None:
        for idle in set(self.connections) - self._open.keys():
            idle.force_close()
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
                return _refusal(_STOPPING)
        finally:
            del self._open[request.protocol]
        if not exchange.is_answered:
            request.protocol.force_close()  # so that a download which broke off does not look whole
        return web.Response() if exchange.response is None else exchange.response


def serve() -> None:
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
