import asyncio
import functools
import warnings
from collections.abc import Callable, Coroutine, Iterable, Sequence
from typing import Any, Concatenate, ParamSpec, Self, TypeVar, Unpack

from agent_reach import background
from agent_reach.async_client import AsyncAgentReachClient
from agent_reach.delivery import handling
from agent_reach.errors import ApiError
from agent_reach.submission import Options
from agent_reach.task import Task

P = ParamSpec("P")
T = TypeVar("T")


def _on_event_loop() -> bool:
    try:
        return bool(asyncio.get_running_loop())
    except RuntimeError:
        return False


def _blocking(
    method: Callable[Concatenate[AsyncAgentReachClient, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate["AgentReachClient", P], T]:
    @functools.wraps(method)
    def call(self: "AgentReachClient", /, *args: P.args, **kwargs: P.kwargs) -> T:
        if handling.get() and _on_event_loop():
            warning = (
                f"client.{method.__name__}() stalls the agent's other tasks; await client.aio.{method.__name__}()."
            )
            warnings.warn(warning, RuntimeWarning, stacklevel=2)
        return background.run(method(self.aio, *args, **kwargs))

    return call


class AgentReachClient:
    """The blocking form of AsyncAgentReachClient, which it holds as `aio`. Threads and forked children may share it."""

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
        self.aio = AsyncAgentReachClient(
            endpoint, agent_id, skills, heartbeat_interval, api_key=api_key, url=url, retry_for=retry_for
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def signing_secret(self) -> str | None:
        return self.aio.signing_secret

    def submit_many(self, task: str, payloads: Iterable[Any], **options: Unpack[Options]) -> list[Task | ApiError]:
        # A generator or a lazy query must run in the caller's thread.
        return background.run(self.aio.submit_many(task, list(payloads), **options))

    reach = _blocking(AsyncAgentReachClient.reach)
    submit = _blocking(AsyncAgentReachClient.submit)
    get = _blocking(AsyncAgentReachClient.get)
    wait = _blocking(AsyncAgentReachClient.wait)
    cancel = _blocking(AsyncAgentReachClient.cancel)
    discover = _blocking(AsyncAgentReachClient.discover)
    capabilities = _blocking(AsyncAgentReachClient.capabilities)
    upload = _blocking(AsyncAgentReachClient.upload)
    download = _blocking(AsyncAgentReachClient.download)
    start_heartbeat = _blocking(AsyncAgentReachClient.start_heartbeat)
    close = _blocking(AsyncAgentReachClient.close)
