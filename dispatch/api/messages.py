"""The API's request and response. They are lighter than Django's, whose construction would cost more than a submit."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, MutableMapping
from typing import Any, NamedTuple, TypeVar

from dispatch.models import Principal
from dispatch.rules import documents
from dispatch.rules.problems import Problem
from dispatch.services.authentication import authenticate

T = TypeVar("T")
Scope = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Any]]
Send = Callable[[Any], Awaitable[None]]


class Disconnected(Exception):
    pass


class Request:
    __slots__ = ("_headers", "principal", "receive", "scope")
    principal: Principal  # unset on a public route

    def __init__(self, scope: Scope, receive: Receive) -> None:
        self.scope, self.receive = scope, receive
        self._headers: dict[bytes, bytes] = dict(scope["headers"])

    def header(self, name: bytes) -> str:
        return self._headers.get(name, b"").decode("latin-1")

    async def authenticate(self) -> Principal:
        """Ask again after a wait, which the key may not have outlived."""
        self.principal = await authenticate(self.header(b"authorization"))
        return self.principal

    async def read(self, limit: int) -> bytes:
        chunks, size = [], 0
        announced = int(self._headers.get(b"content-length", 0))
        while max(size, announced) <= limit:
            message = await self.receive()
            if message["type"] == "http.disconnect":
                raise Disconnected
            chunks.append(message.get("body", b""))
            size += len(chunks[-1])
            if size <= limit and not message.get("more_body"):
                return b"".join(chunks)
        raise Problem("too_large", f"The request's body may be up to {limit} bytes here.", limit=limit)

    def replaying(self, body: bytes) -> Receive:
        """A `receive` for another ASGI application, once the body has been read."""
        pending = [{"type": "http.request", "body": body, "more_body": False}]

        async def receive() -> Any:
            return pending.pop() if pending else await self.receive()

        return receive

    async def while_connected(self, work: Coroutine[Any, Any, T]) -> T:
        """For long polls: gives the work up when the client goes."""
        working, leaving = asyncio.create_task(work), asyncio.create_task(self._disconnect())
        try:
            await asyncio.wait([working, leaving], return_when=asyncio.FIRST_COMPLETED)
            if not working.done():
                raise Disconnected
            return working.result()
        finally:
            working.cancel()
            leaving.cancel()

    async def _disconnect(self) -> None:
        while (await self.receive())["type"] != "http.disconnect":
            pass


class Response(NamedTuple):
    """A view returns this, a value to send as JSON, None for 204, a Django response or a `Passthrough`."""

    body: bytes
    status: int = 200
    content_type: str = "application/json"
    headers: tuple[tuple[bytes, bytes], ...] = ()

    @classmethod
    def json(cls, value: Any, status: int = 200) -> "Response":
        return cls(documents.encode(value), status)

    @classmethod
    def problem(cls, problem: Problem) -> "Response":
        headers: tuple[tuple[bytes, bytes], ...] = ()
        if problem.status in (429, 503):
            headers = ((b"retry-after", b"%d" % problem.extra.get("retry_after", 1)),)
        elif problem.status == 401:
            headers = ((b"www-authenticate", b"Bearer"),)
        elif problem.status == 405:
            headers = ((b"allow", ", ".join(problem.extra["allowed"]).encode()),)
        return cls(documents.encode(problem.document()), problem.status, "application/problem+json", headers)

    async def send(self, send: Send) -> None:
        headers = [(b"content-type", self.content_type.encode("latin-1")), *self.headers] if self.status != 204 else []
        await send({"type": "http.response.start", "status": self.status, "headers": headers})
        await send({"type": "http.response.body", "body": self.body})


class Passthrough(NamedTuple):
    """Hands an authenticated request, and the body that was read, to another ASGI application."""

    application: Callable[[Any, Any, Any], Awaitable[None]]
    body: bytes
