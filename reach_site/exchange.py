"""One of aiohttp's requests, as an ASGI application sees it.

aiohttp serves on the event loop's own thread. A server with threads of its own hands each request over and back
several times, which takes longer than accepting a task does.
"""

import asyncio
import contextlib
from typing import Any
from urllib.parse import unquote

from aiohttp import HttpVersion11, web

Message = dict[str, Any]
SERVER = ("Server", "agent-reach")  # or aiohttp would tell strangers its version
_DISCONNECT = {"type": "http.disconnect"}


class Exchange:
    def __init__(self, request: web.BaseRequest) -> None:
        self.request = request
        self.response: web.StreamResponse | None = None
        self._over = asyncio.Event()
        self._has_begun = self._is_read = self.is_answered = False
        if request.transport is None:
            self.end()

    def scope(self) -> Message:
        request = self.request
        path = request.rel_url.raw_path
        return {
            "type": "http",
            "asgi": {"version": "3.0", "spec_version": "2.3"},
            "http_version": "1.1" if request.version == HttpVersion11 else "1.0",
            "scheme": "http",
            "method": request.method,
            "path": unquote(path.encode(errors="surrogateescape")),
            "query_string": request.rel_url.raw_query_string.encode(errors="surrogateescape"),
            "headers": [(name.lower(), value) for name, value in request.raw_headers],
            "client": request.protocol.peername,
            "server": request.protocol.sockname,
        }

    def end(self) -> None:
        """The client has gone, or has its answer."""
        self._over.set()

    async def receive(self) -> Message:
        content = self.request.content
        if self._is_read or self._over.is_set():
            await self._over.wait()
            return _DISCONNECT
        try:
            if not (self._has_begun or content.is_eof()) and "expect" in self.request.headers:
                await self.request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
            self._has_begun, chunk = True, await content.readany()
        except (OSError, web.RequestPayloadError):
            return _DISCONNECT
        self._is_read = content.at_eof()
        return {"type": "http.request", "body": chunk, "more_body": not self._is_read}

    async def send(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self._start = message
            return
        body, is_last = message.get("body", b""), not message.get("more_body")
        with contextlib.suppress(ConnectionError):
            if self.response is None:
                self.response = self._respond(body if is_last else None)
                await self.response.prepare(self.request)
                body = b"" if is_last else body
            await (self.response.write_eof(body) if is_last else self.response.write(body))
        if is_last:
            self.is_answered = True
            self.end()

    def _respond(self, whole_body: bytes | None) -> web.StreamResponse:
        status, given = self._start["status"], self._start.get("headers", ())
        headers = [SERVER, *((name.decode(), value.decode("latin-1")) for name, value in given)]
        if whole_body is None:
            response = web.StreamResponse(status=status, headers=headers)
        else:
            response = web.Response(body=whole_body, status=status, headers=headers)
        if not self.request.content.is_eof():  # what follows on the connection may be the body, or may not
            response.force_close()
        return response
