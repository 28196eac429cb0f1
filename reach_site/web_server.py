"""Serve the ASGI application from this process, with Granian on uvloop."""

import asyncio
import contextlib
import json
import signal
import socket
from collections.abc import Awaitable, Callable

import uvloop
from django.conf import settings
from django.utils.module_loading import import_string
from granian.constants import Interfaces
from granian.log import LogLevels
from granian.server.embed.asyncio import Server

from reach_site.errors import SetupError

# Time for ordinary requests to finish on a stop. Long polls are then told to repeat themselves.
STOP_GRACE_SECONDS = 2
OPEN_REQUESTS = 65536

STOPPING_HEADERS = [(b"content-type", b"application/problem+json"), (b"retry-after", b"1")]
STOPPING_BODY = json.dumps(
    {"status": 503, "code": "unavailable", "detail": "This server is stopping. Repeat the request."}
).encode()


def check_port() -> str:
    """Return the address to listen on. Granian shares ports, so on its own it would join another server silently."""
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


class Requests:
    """The application, with a record of its open requests so that a stop can end them."""

    def __init__(self, application: Callable[..., Awaitable[None]]) -> None:
        self._application = application
        self._open: set[asyncio.Task] = set()

    async def __call__(self, scope: dict, receive: Callable, send: Callable) -> None:
        task = asyncio.current_task()
        if scope["type"] != "http" or task is None:
            return await self._application(scope, receive, send)
        self._open.add(task)
        try:
            await self._application(scope, receive, send)
        except asyncio.CancelledError:
            with contextlib.suppress(RuntimeError):  # A stream has already begun its answer.
                await send({"type": "http.response.start", "status": 503, "headers": STOPPING_HEADERS})
                await send({"type": "http.response.body", "body": STOPPING_BODY})
        finally:
            self._open.discard(task)

    def end_all(self) -> None:
        for task in self._open:
            task.cancel()


def serve() -> None:
    address = check_port()
    requests = Requests(import_string(settings.ASGI_APPLICATION))
    server = Server(
        requests,
        address=address,
        port=settings.REACH_PORT,
        interface=Interfaces.ASGI,
        websockets=False,
        backlog=4096,
        backpressure=OPEN_REQUESTS,
        log_level=LogLevels.error,
        log_dictconfig={**settings.LOGGING, "loggers": {}},
    )
    uvloop.run(_serve_until_signal(server, requests))


async def _serve_until_signal(server: Server, requests: Requests) -> None:
    stopping = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    serving = asyncio.create_task(server.serve())
    serving.add_done_callback(lambda _: stopping.set())
    await stopping.wait()

    server.stop()
    await asyncio.wait([serving], timeout=STOP_GRACE_SECONDS)
    requests.end_all()
    await asyncio.wait([serving], timeout=STOP_GRACE_SECONDS)  # A stalled client could keep it open for ever.
    if serving.done():
        serving.result()
