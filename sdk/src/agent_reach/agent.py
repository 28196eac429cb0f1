import asyncio
import contextlib
import inspect
import logging
import signal
import threading
from collections.abc import AsyncIterator, Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from agent_reach.client import AgentReachClient
from agent_reach.connection import Connection, log
from agent_reach.serving.pulling import pull
from agent_reach.serving.pushed import Door, Message, Receive, Send
from agent_reach.serving.runtime import Runtime

if TYPE_CHECKING:
    from agent_reach.serving.tools import Tool

Handler = TypeVar("Handler", bound=Callable[..., Any])
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class Agent:
    """Serves functions as capabilities. It pulls its work, unless `url` says where it is served as an ASGI app.

    `endpoint` is the service's URL. `state_dir` holds outcomes that could not be reported yet.
    """

    def __init__(
        self,
        endpoint: str | None = None,
        *,
        agent_id: str,
        api_key: str | None = None,
        url: str | None = None,
        max_concurrency: int = 64,
        heartbeat_interval: float | None = None,
        idempotent: bool = False,
        tags: Sequence[str] | None = None,
        tier: int | None = None,
        traffic_percent: float | None = None,
        state_dir: str | Path | None = None,
    ) -> None:
        self.client = AgentReachClient(endpoint, api_key=api_key)
        self._connection = Connection(endpoint, api_key, retry_for=60)
        self._state_dir = state_dir
        self._tools: dict[str, Tool] = {}
        self._door = Door()
        self._stop_asked = threading.Event()
        self._wake: Callable[[], object] | None = None
        self._profile: dict[str, Any] = {
            "agent_id": agent_id,
            "endpoint": url,
            "max_concurrency": max_concurrency,
            "heartbeat_interval": heartbeat_interval,
            "idempotent": idempotent,
            "tags": tags,
            "tier": tier,
            "traffic_percent": traffic_percent,
        }

    def tool(
        self,
        name: str | None = None,
        *,
        description: str | None = None,
        side_effect: bool | None = None,
        timeout_ms: int | None = None,
        soft_timeout_ms: int | None = None,
        tags: Sequence[str] | None = None,
    ) -> Callable[[Handler], Handler]:
        """Serve a function as the capability `name` or `name@version`. It has side effects unless declared not to."""
        from agent_reach.serving.tools import Tool  # Pydantic is slow to import, and callers do not need it.

        if callable(name):
            raise TypeError('Name the capability: @agent.tool("ticket.create").')

        def add(function: Handler) -> Handler:
            skill = name or function.__name__
            if skill in self._tools:
                raise ValueError(f"The agent already has a tool named {skill}.")
            definition = {
                "name": skill,
                "description": description or (inspect.getdoc(function) or "")[:4000] or None,
                "side_effect": side_effect,
                "timeout_ms": timeout_ms,
                "soft_timeout_ms": soft_timeout_ms,
                "tags": tags,
            }
            self._tools[skill] = Tool(function, definition)
            return function

        return add

    def run(self) -> None:
        """Work until SIGINT, SIGTERM or `stop`, and finish what has begun. A second signal ends the process."""
        if not log.hasHandlers():
            logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
            log.setLevel(log.level or logging.INFO)
        in_main_thread = threading.current_thread() is threading.main_thread()
        before = {number: signal.signal(number, self._on_signal) for number in STOP_SIGNALS if in_main_thread}
        try:
            asyncio.run(self.serve())
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    async def serve(self) -> None:
        """`run` for a program that has an event loop. It ends on `stop` or when it is cancelled."""
        if self._profile["endpoint"]:
            raise ValueError("An agent with url= is an ASGI app: serve it with an ASGI server, or leave url= out.")
        stopped, loop = asyncio.Event(), asyncio.get_running_loop()
        self._wake = lambda: loop.call_soon_threadsafe(stopped.set)
        try:
            async with self.lifespan():
                if not self._stop_asked.is_set():
                    await stopped.wait()
        finally:
            self._wake = None
            self._stop_asked.clear()

    def stop(self) -> None:
        """Ask `run` or `serve` to finish. Any thread may call this."""
        self._stop_asked.set()
        if wake := self._wake:
            wake()

    @contextlib.asynccontextmanager
    async def lifespan(self, app: object = None) -> AsyncIterator[None]:
        """The agent works while this is open. It fits `FastAPI(lifespan=...)` and `Starlette(lifespan=...)`."""
        if not self._tools:
            raise ValueError("The agent has no tools: decorate a function with @agent.tool(NAME) before starting it.")
        definitions = [tool.definition for tool in self._tools.values()]
        registration = {**self._profile, "skills": list(self._tools), "capabilities": definitions}
        runtime = Runtime(self._connection, registration, dict(self._tools), self._state_dir)
        await runtime.start()
        self._door.runtime = runtime
        pulling = None if self._profile["endpoint"] else asyncio.create_task(pull(runtime))
        try:
            yield
        finally:
            self._door.runtime = None
            if pulling:
                pulling.cancel()
                await asyncio.wait([pulling])
            await runtime.stop()

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            await self._door(scope, receive, send)
        elif scope["type"] == "lifespan":
            await receive()
            phase = "startup"
            try:
                async with self.lifespan():
                    await send({"type": "lifespan.startup.complete"})
                    phase = "shutdown"
                    await receive()
            except Exception as error:
                await send({"type": f"lifespan.{phase}.failed", "message": str(error)})
            else:
                await send({"type": "lifespan.shutdown.complete"})

    def _on_signal(self, number: int, frame: object) -> None:
        for each in STOP_SIGNALS:
            signal.signal(each, signal.SIG_DFL)
        self.stop()
