"""Everything that a client does. The blocking client runs these same methods."""

import asyncio
import atexit
import contextlib
import math
import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Literal, Self, Unpack

import msgspec

from agent_reach import background, batches, blobs, submission, values
from agent_reach.connection import Connection, Reply, segment
from agent_reach.errors import ApiError, Conflict, NotFound, ReachError, TooLarge
from agent_reach.presence import Presence
from agent_reach.submission import Options
from agent_reach.task import Task

_read_task = msgspec.json.Decoder(Task, float_hook=float).decode


class AsyncAgentReachClient:
    """`endpoint` is the service's URL. One client serves any number of tasks, threads and event loops.

    `agent_id`, `skills`, `url` and `heartbeat_interval` are what `start_heartbeat` registers.
    """

    def __init__(
        self,
        endpoint: str | None = None,
        agent_id: str | None = None,
        skills: Sequence[str] = (),
        heartbeat_interval: float | None = None,
        *,
        api_key: str | None = None,
        url: str | None = None,
        retry_for: float = 60,
    ) -> None:
        self._connection = Connection(endpoint, api_key, retry_for)
        self._presence: Presence | None = None
        self._registration: dict[str, Any] = {
            "agent_id": agent_id,
            "skills": [skills] if isinstance(skills, str) else list(skills),
            "endpoint": url,
            "heartbeat_interval": heartbeat_interval,
        }

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def reach(
        self, task: str, payload: Any = None, *, timeout: float | None = None, **options: Unpack[Options]
    ) -> Task:
        """Submit to the capability `task`, and wait until it is final, is with an operator, or `timeout` s pass."""
        until = _after(timeout)
        return await self._follow(await self._submit(task, payload, options, until), until)

    async def submit(self, task: str, payload: Any = None, **options: Unpack[Options]) -> Task:
        """Return as soon as the task is stored."""
        return await self._submit(task, payload, options, None)

    async def submit_many(
        self, task: str, payloads: Iterable[Any], **options: Unpack[Options]
    ) -> list[Task | ApiError]:
        """Submit in batches. Each payload gets its task, or the error that refused it, in order."""
        if options.get("task_id"):
            raise TypeError("One task_id cannot name many tasks; use business_key to make a batch safe to repeat.")
        bodies = [values.encode(await self._body(task, payload, options)) for payload in payloads]
        items = await batches.submit(self._connection, bodies)
        return [item if isinstance(item, ApiError) else await self._complete(item) for item in items]

    async def get(self, task: Task | str) -> Task:
        return await self._task(await self._connection.request("GET", _path(task)))

    async def wait(self, task: Task | str, timeout: float | None = None) -> Task:
        """Wait for a task as `reach` does."""
        until = _after(timeout)
        return await self._follow(await self._poll(task, until), until)

    async def cancel(self, task: Task | str) -> Task:
        """Raises Conflict if the task has succeeded or failed first."""
        try:
            return await self._task(await self._connection.request("POST", f"{_path(task)}/cancel"))
        except Conflict as conflict:
            if conflict.problem.get("task_status") != "cancelled":
                raise
            return await self.get(task)  # The first request may have worked, and lost its answer.

    async def discover(self, capability: str | None = None, *, q: str | None = None) -> list[dict[str, Any]]:
        """The agents eligible for a capability, best first; or the capabilities that match the text `q`."""
        query = {name: value for name, value in (("capability", capability), ("q", q)) if value is not None}
        return list((await self._connection.request("GET", "/discover", query=query)).json()["items"])

    async def capabilities(self, format: Literal["openai", "anthropic"] | None = None) -> list[dict[str, Any]]:
        """What this key may call; with a `format`, as tool definitions for a model."""
        query: dict[str, Any] = {"limit": 1000, "format": format} if format else {"limit": 1000}
        items: list[dict[str, Any]] = []
        while True:
            page = (await self._connection.request("GET", "/capabilities", query=query)).json()
            items += page["items"]
            if not page.get("next"):
                return items
            query["cursor"] = page["next"]

    async def upload(self, data: bytes) -> str:
        """Store up to 32 MiB. The agent of a task whose payload or context holds the returned id may download it."""
        return await blobs.upload(self._connection, data)

    async def download(self, blob_id: str) -> bytes:
        return await blobs.download(self._connection, blob_id)

    async def start_heartbeat(self, load: Callable[[], float] = lambda: 0) -> None:
        """Register, and beat in the background until `close` or exit. `load` gives the present load, 0 to 1."""
        if not (self._registration["agent_id"] and self._registration["skills"]):
            raise ValueError("start_heartbeat() registers an agent, so the client needs agent_id= and skills=.")
        if self._presence is None:
            presence = Presence(self._connection, self._registration, load)
            await presence.join()
            self._presence = presence
            atexit.register(self._leave_at_exit, os.getpid())

    @property
    def signing_secret(self) -> str | None:
        """What `verify_signature` needs, once `start_heartbeat` has registered."""
        return self._presence.signing_secret if self._presence else None

    async def close(self) -> None:
        """Stop the heartbeat and deregister. A client that only calls needs no closing."""
        presence, self._presence = self._presence, None
        if presence:
            atexit.unregister(self._leave_at_exit)
            await presence.leave()

    def _leave_at_exit(self, owner: int) -> None:
        if self._presence and os.getpid() == owner:
            background.run(self._presence.leave())

    async def _body(self, capability: str, payload: Any, options: Options) -> dict[str, Any]:
        source = self._presence.agent_id if self._presence and self._presence.registered else None
        return await submission.build(self._connection, capability, payload, options, source)

    async def _submit(self, capability: str, payload: Any, options: Options, until: float | None) -> Task:
        body = await self._body(capability, payload, options)
        with _concerning(body["task_id"]):
            try:
                reply = await self._connection.request("POST", "/tasks", values.encode(body), wait_until=until)
            except TooLarge as error:
                if error.code != "context_too_large" or len(body["context"]) <= blobs.REFERENCE_BYTES:
                    raise
                self._connection.context_limit = error.problem["limit"]
                return await self._submit(capability, payload, options, until)
            return await self._task(reply)

    async def _follow(self, task: Task, until: float) -> Task:
        while not task.done and task.status != "manual" and time.monotonic() < until:
            await asyncio.sleep(0.01)  # A stopping service ends waits at once.
            task = await self._poll(task, until)
        return task

    async def _poll(self, task: Task | str, until: float) -> Task:
        with _concerning(_id(task)):
            return await self._task(await self._connection.request("GET", _path(task), wait_until=until))

    async def _task(self, reply: Reply) -> Task:
        return await self._complete(_read_task(reply.body))

    async def _complete(self, task: Task) -> Task:
        if blobs.is_reference(task.result):
            with contextlib.suppress(NotFound, ValueError):  # It is the agent's own reference, then.
                task.result = await blobs.resolve(self._connection, task.result)
        return task


@contextlib.contextmanager
def _concerning(task_id: str) -> Iterator[None]:
    try:
        yield
    except ReachError as error:
        error.task_id = task_id
        raise


def _after(seconds: float | None) -> float:
    return math.inf if seconds is None else time.monotonic() + seconds


def _id(task: Task | str) -> str:
    return task.task_id if isinstance(task, Task) else str(task)


def _path(task: Task | str) -> str:
    return f"/tasks/{segment(_id(task))}"
