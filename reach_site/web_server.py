"""Serve the ASGI application from this process, with Granian on uvloop."""

import asyncio
import signal
import socket

import uvloop
from django.conf import settings
from django.utils.module_loading import import_string
from granian.constants import Interfaces
from granian.log import LogLevels
from granian.server.embed.asyncio import Server

from reach_site.errors import SetupError

# Time for ordinary requests to finish on a stop. Long polls are cut after it, and clients repeat them.
STOP_GRACE_SECONDS = 3
OPEN_REQUESTS = 65536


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


def serve() -> None:
    server = Server(
        import_string(settings.ASGI_APPLICATION),
        address=check_port(),
        port=settings.REACH_PORT,
        interface=Interfaces.ASGI,
        websockets=False,
        backlog=4096,
        backpressure=OPEN_REQUESTS,
        log_level=LogLevels.warning,
        log_dictconfig={**settings.LOGGING, "loggers": {}},
    )
    uvloop.run(_serve_until_signal(server))


async def _serve_until_signal(server: Server) -> None:
    stopping = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    serving = asyncio.create_task(server.serve())
    serving.add_done_callback(lambda _: stopping.set())
    await stopping.wait()
    server.stop()
    await asyncio.wait([serving], timeout=STOP_GRACE_SECONDS)
    if serving.done():
        serving.result()
