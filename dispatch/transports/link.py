"""An HTTP client for the protocols' libraries that runs over ours: guarded, with no proxy, no redirect and a cap."""

import contextlib
from collections.abc import AsyncIterator, Callable

import aiohttp
import httpx2
from yarl import URL

from dispatch.rules import outcomes
from dispatch.rules.outcomes import Outcome
from dispatch.rules.tracing import traceparent
from dispatch.rules.values import MIB
from dispatch.transports import client
from dispatch.transports.credentials import same_origin, scrubbed
from dispatch.transports.delivery import Delivery

MAX_REPLY_BYTES = 8 * MIB  # a reply may hold a result of 1 MiB twice, and escaped
_FAREWELL = aiohttp.ClientTimeout(total=1)  # closing a session must not use up the time of a call that succeeded
_OURS = {"host", "content-length", "connection", "accept-encoding", "user-agent"}


class Link(httpx2.AsyncBaseTransport):
    """`credentials` go to the origin of `endpoint` alone. A request that `acts` commits the delivery as it connects."""

    def __init__(
        self,
        endpoint: str,
        credentials: dict[str, str] | None,
        delivery: Delivery | None = None,
        acts: Callable[[httpx2.Request], bool] = lambda request: True,
    ) -> None:
        self._endpoint, self._credentials, self._delivery, self._acts = endpoint, credentials or {}, delivery, acts
        self._status: int | None = None  # of the last POST
        self.setback: Outcome | None = None  # what an HTTP error on the acting request means

    def client(self) -> httpx2.AsyncClient:
        return httpx2.AsyncClient(transport=self, trust_env=False)

    def describe(self, error: Exception) -> str:
        """With the HTTP status, which the MCP client leaves out."""
        status = f" (HTTP {self._status})" if (self._status or 0) >= 300 else ""
        return scrubbed(f"{error}{status}", self._credentials)

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        acting = self._delivery if self._delivery and self._acts(request) else None
        if acting:
            self.setback = None
            request.headers["traceparent"] = traceparent(acting.task.request.trace_id, acting.attempt.attempt_id)
        reply = await self._send(request, acting)
        self._status = reply.status if request.method == "POST" else self._status
        # Without `Location`, no library can follow a redirect. aiohttp has already decompressed the body.
        hidden = (b"location", b"content-encoding", b"content-length")
        headers = [(name, value) for name, value in reply.raw_headers if name.lower() not in hidden]
        response = httpx2.Response(reply.status, headers=headers, stream=_Body(reply))
        if acting and reply.status >= 300:
            await response.aread()
            retry_after = reply.headers.get("Retry-After")
            self.setback = outcomes.classify(reply.status, response.text, retry_after, acting.attempt.started_at)
        return response

    async def _send(self, request: httpx2.Request, acting: Delivery | None) -> aiohttp.ClientResponse:
        url, session = str(request.url), client.session()
        if same_origin(url, self._endpoint):
            request.headers.update(self._credentials)
        token = client.sending.set(acting)
        try:
            return await session.request(
                request.method,
                URL(url, encoded=True),
                data=request.content or None,
                headers={name: value for name, value in request.headers.items() if name not in _OURS},
                allow_redirects=False,
                timeout=_FAREWELL if request.method == "DELETE" else session.timeout,
            )
        finally:
            client.sending.reset(token)


class _Body(httpx2.AsyncByteStream):
    def __init__(self, reply: aiohttp.ClientResponse) -> None:
        self._reply = reply

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        with contextlib.closing(self._reply):
            while chunk := await self._reply.content.readany():
                if (size := size + len(chunk)) > MAX_REPLY_BYTES:
                    raise httpx2.ReadError(f"The reply was over {MAX_REPLY_BYTES // MIB} MiB.")
                yield chunk

    async def aclose(self) -> None:
        self._reply.release()
