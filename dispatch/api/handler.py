"""The ASGI application. API routes skip Django's middleware and signals; everything else goes through them."""

import contextlib
import contextvars
import functools
import logging
import time
from collections.abc import AsyncIterator
from typing import Any

from django.conf import settings
from django.core.handlers.asgi import ASGIHandler
from django.http import HttpRequest, HttpResponseBase
from django.http.request import split_domain_port, validate_host

from dispatch.api import routes
from dispatch.api.messages import Disconnected, Passthrough, Receive, Request, Response, Scope, Send
from dispatch.api.routes import Route
from dispatch.rules.problems import Problem
from dispatch.rules.values import MIB
from dispatch.services.alerts import stand_in_for_workers
from dispatch.services.authentication import record_denial
from dispatch.store import bus, heartbeats, loop, runtime, watchers
from dispatch.store.database import UNAVAILABLE
from dispatch.store.index import index
from dispatch.transports import client

log = logging.getLogger(__name__)
MAX_FORM_BYTES = 8 * MIB


class _ConsoleHandler(ASGIHandler):
    """Runs a whole page on one of a few threads.

    Django would hop there and back twice for each middleware, and start a thread, with a connection, for each request.
    """

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        await self.handle(scope, receive, send)

    def load_middleware(self, is_async: bool = False) -> None:
        super().load_middleware(is_async=False)

    async def get_response_async(self, request: HttpRequest) -> HttpResponseBase:
        return await loop.in_thread(contextvars.copy_context().run, self.get_response, request, threads="pages")


class Application:
    def __init__(self) -> None:
        self._django = _ConsoleHandler()
        routes.all_routes()

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Requests may come while this is open."""
        async with runtime.running(
            loop.repeat(heartbeats.pulse, heartbeats.PULSE_SECONDS),
            loop.repeat(watchers.rested.poll, watchers.POLL_SECONDS),
            loop.repeat(watchers.offered.poll, watchers.POLL_SECONDS),
            stand_in_for_workers(),
            bus.listen_forever({"rested": watchers.rested.wake, "offered": watchers.offered.wake}),
        ):
            runtime.tune_interpreter()
            yield
            await client.close()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        try:
            answer = await self._answer(request)
        except Disconnected:
            return None
        except Exception as error:
            answer = Response.problem(await as_problem(error, request))
        if isinstance(answer, Response):
            return await answer.send(send)
        if isinstance(answer, Passthrough):
            return await answer.application(scope, request.replaying(answer.body), send)
        with contextlib.suppress(Disconnected):
            return await request.while_connected(self._django.send_response(answer, send))

    async def _answer(self, request: Request) -> Response | Passthrough | HttpResponseBase:
        path = request.scope["path"]
        if (match := routes.resolve(request.scope["method"], path)) is not None:
            return await _call(request, *match)
        if path.startswith("/api/") and path.removesuffix("/") != f"{routes.PREFIX}docs":
            raise Problem("not_found", f"No such route; {routes.PREFIX}docs lists them.")
        # Django would spool a body of any size to disk before it looks at the path.
        return Passthrough(self._django, await request.read(MAX_FORM_BYTES))


async def _call(request: Request, route: Route, parts: dict[str, Any]) -> Response | Passthrough | HttpResponseBase:
    if route.path != "/health" and not _is_our_host(request.header(b"host")[:300]):  # load balancers probe by address
        raise Problem("invalid_host", "This host name is not ours; set REACH_PUBLIC_URL or REACH_ALLOWED_HOSTS.")
    if route.who != "public":
        await request.authenticate()
        if route.who == "admin" and not request.principal.admin:
            raise Problem("not_allowed", f"{route.method} {route.path} needs an admin's key.")
    arguments = dict(parts)
    if route.query is not None:
        arguments["query"] = route.read_query(request.scope["query_string"])
    elif request.scope["query_string"] and route.path.startswith(routes.PREFIX):
        route.read_query(request.scope["query_string"])
    if route.body is not None:
        arguments["body"] = routes.read_body(await request.read(route.max_body), route.body)
    if route.is_async:
        answer = await route.view(request, **arguments)
    else:
        answer = await loop.in_thread(functools.partial(route.view, request, **arguments))
        if route.method != "GET":
            await index.announce_change()
    if isinstance(answer, (Response, Passthrough, HttpResponseBase)):
        return answer
    return Response(b"", 204) if answer is None else Response.json(answer, route.status)


async def as_problem(error: BaseException, request: Request) -> Problem:
    if isinstance(error, Problem):
        if error.status == 403:
            with contextlib.suppress(*UNAVAILABLE):
                await record_denial(request.principal, error)
        return error
    if isinstance(error, UNAVAILABLE):
        _log_once(str(error).partition("\n")[0], minute=time.monotonic() // 60)  # later lines may quote a payload
        return Problem("unavailable", "The database is unavailable. Repeat the request, with the same `task_id`.")
    log.error("%s %s failed", request.scope["method"], request.scope["path"], exc_info=error)
    return Problem("internal_error", "The server failed; its log has the cause.")


@functools.lru_cache(maxsize=16)
def _log_once(cause: str, minute: float) -> None:
    """An outage fails thousands of requests alike."""
    log.warning("Postgres is unavailable to requests: %s", cause)


@functools.lru_cache(maxsize=256)
def _is_our_host(host: str) -> bool:
    return validate_host(split_domain_port(host)[0], settings.ALLOWED_HOSTS)
