"""Requests to the service. Every one that the SDK makes is safe to repeat, so all are retried alike."""

import asyncio
import logging
import math
import os
import random
import time
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

import aiohttp
from yarl import URL

from agent_reach import values
from agent_reach.errors import ApiError, RateLimited, ReachError, Unavailable, from_problem
from agent_reach.sessions import session

log = logging.getLogger("agent_reach")

LONGEST_WAIT = 50  # Proxies commonly drop a request that has been silent for a minute.
ANSWER_SECONDS = 10
SLOWEST_BYTES_PER_SECOND = 100_000


class Reply(NamedTuple):
    body: bytes
    headers: Mapping[str, str]

    def json(self) -> Any:
        return values.decode(self.body)


def segment(name: str) -> str:
    return quote(name, safe="")


def pauses() -> Iterator[float]:
    """The first retry is immediate: a keep-alive connection that the other side closed is no outage."""
    pause = 0.0
    while True:
        yield pause * random.uniform(0.5, 1)
        pause = min(pause * 2 or 0.1, 2)


class Connection:
    def __init__(self, endpoint: str | None, api_key: str | None, retry_for: float) -> None:
        url = URL(endpoint or os.environ.get("REACH_URL") or "http://127.0.0.1:8080")
        if url.scheme not in ("http", "https") or not url.host:
            raise ValueError(f"endpoint must be the service's URL, such as http://127.0.0.1:8080, not {str(url)!r}.")
        self.api_key = (api_key or os.environ.get("REACH_API_KEY", "")).strip()
        if not self.api_key:
            raise ValueError("No API key: pass api_key= or set REACH_API_KEY. `reach key NAME` makes one.")
        self.endpoint = str(url).rstrip("/").removesuffix("/api/v1")
        self.retry_for = retry_for
        self.context_limit = 64 * 2**10  # until the service names a lower one
        self._headers = {"Authorization": f"Bearer {self.api_key}", "Content-Type": "application/json"}

    async def request(
        self,
        method: str,
        path: str,
        body: bytes | None = None,
        *,
        query: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
        wait_until: float | None = None,
        retry_for: float | None = None,
    ) -> Reply:
        """With `wait_until`, a monotonic time or infinity, this is a long poll, and is retried no later than that."""
        give_up_at = wait_until if wait_until != math.inf else None
        headers = {**self._headers, **headers} if headers else self._headers
        for tries, pause in enumerate(pauses()):
            wait = 0 if wait_until is None else round(min(max(wait_until - time.monotonic(), 0), LONGEST_WAIT), 3)
            parameters = {**(query or {}), "wait": wait} if wait else query
            url = f"{self.endpoint}/api/v1{path}" + (f"?{urlencode(parameters)}" if parameters else "")
            sent_at = time.monotonic()
            outcome = await self._exchange(method, url, body, headers, wait)
            if isinstance(outcome, Reply):
                return outcome
            failure, retry_after = outcome
            now = time.monotonic()
            # A poll that was held for long shows that the service was up until just now.
            if give_up_at is None or (wait_until == math.inf and ANSWER_SECONDS < now - sent_at < wait):
                give_up_at = now + (self.retry_for if retry_for is None else retry_for)
            pause = max(pause, retry_after)
            if now + pause >= give_up_at:
                break
            if tries == 1:
                log.warning("%s Trying again.", failure)
            await asyncio.sleep(pause)
        raise failure

    async def _exchange(
        self, method: str, url: str, body: bytes | None, headers: Mapping[str, str], wait: float
    ) -> Reply | tuple[ReachError, float]:
        """The reply, or a failure that may pass with the pause that it asks for. Lasting failures are raised."""
        patience = wait + ANSWER_SECONDS + len(body or b"") / SLOWEST_BYTES_PER_SECOND
        timeout = aiohttp.ClientTimeout(total=patience) if body else aiohttp.ClientTimeout(None, 10, patience)
        try:
            async with (await session()).request(
                method, URL(url, encoded=True), data=body, headers=headers, timeout=timeout, allow_redirects=False
            ) as response:
                reply = Reply(await response.read(), response.headers)
        except aiohttp.ClientSSLError as error:
            raise Unavailable(f"No secure connection to {self.endpoint}: {error}.") from error
        except (aiohttp.ClientError, TimeoutError) as error:
            return Unavailable(f"No answer from {self.endpoint}: {str(error) or 'it timed out'}."), 0
        if response.status < 300 and response.content_type != "text/html":
            return reply
        refusal = self._refusal(response.status, reply)
        if response.status < 500 and not isinstance(refusal, RateLimited):
            raise refusal
        retry_after = reply.headers.get("Retry-After", "")
        failure = refusal if response.status < 500 else Unavailable(f"{self.endpoint} is unavailable: {refusal}.")
        return failure, int(retry_after) if retry_after.isdecimal() else 0

    def _refusal(self, status: int, reply: Reply) -> ApiError:
        try:
            problem = reply.json()
            return from_problem({**problem, "status": status})
        except (ValueError, TypeError, KeyError):
            said = reply.headers.get("Location") or reply.body[:200].decode(errors="replace")
            detail = f"Something other than Agent-Reach answered {status} at {self.endpoint}: {said!r}"
            return from_problem({"status": status, "code": "unexpected_reply", "detail": detail})
