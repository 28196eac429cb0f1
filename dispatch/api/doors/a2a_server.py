"""`/a2a`: JSON-RPC. The library's own handler keeps tasks in memory; this one keeps nothing, and asks the services."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncGenerator, AsyncIterator
from typing import Any, NoReturn

from a2a import types
from a2a.server.context import ServerCallContext
from a2a.server.events import Event
from a2a.server.request_handlers.request_handler import RequestHandler, validate_request_params
from a2a.server.routes.common import DefaultServerCallContextBuilder
from a2a.server.routes.jsonrpc_dispatcher import JsonRpcDispatcher
from a2a.utils import errors
from starlette.requests import Request

from dispatch.api.doors import a2a_card
from dispatch.api.doors.a2a_messages import read_submission
from dispatch.api.doors.a2a_tasks import as_error, as_events, as_task, list_tasks
from dispatch.api.doors.visit import View, Visit
from dispatch.api.handler import as_problem
from dispatch.api.messages import Receive, Scope, Send
from dispatch.rules.task import AT_REST, FINAL
from dispatch.rules.values import Name, convert

LOOK_SECONDS = 1  # a stream hears at once when a task comes to rest, and looks for other changes this often

# These log a caller's mistake as an error, quoting its payload. Our own faults are logged by `as_problem`.
for _logger in ("a2a.server.routes.jsonrpc_dispatcher", "a2a.compat.v0_3.jsonrpc_adapter"):
    logging.getLogger(_logger).setLevel(logging.CRITICAL)


@contextlib.asynccontextmanager
async def _visiting(context: ServerCallContext) -> AsyncIterator[Visit]:
    visit: Visit = context.state["visit"]
    try:
        yield visit
    except errors.A2AError:
        raise
    except Exception as error:
        raise as_error(await as_problem(error, visit.request)) from None


async def _follow(visit: Visit, view: View, until: frozenset[str]) -> AsyncIterator[Event]:
    yield as_task(view)
    while view.status not in until:
        if view.status == "manual":
            await asyncio.sleep(LOOK_SECONDS)
        before, view = view.status, await visit.get(view.task_id, LOOK_SECONDS)
        for event in as_events(view) if view.status != before else ():
            yield event


async def _no_push(*arguments: Any, **keywords: Any) -> NoReturn:
    raise errors.PushNotificationNotSupportedError


class Handler(RequestHandler):
    @validate_request_params
    async def on_message_send(self, params: types.SendMessageRequest, context: ServerCallContext) -> types.Task:
        async with _visiting(context) as visit:
            wait = 0 if params.configuration.return_immediately else visit.wait
            return as_task(await visit.submit(await read_submission(visit, params.message), wait))

    @validate_request_params
    async def on_message_send_stream(
        self, params: types.SendMessageRequest, context: ServerCallContext
    ) -> AsyncGenerator[Event]:
        async with _visiting(context) as visit:
            view = await visit.submit(await read_submission(visit, params.message), 0)
            async for event in _follow(visit, view, AT_REST):
                yield event

    async def on_subscribe_to_task(
        self, params: types.SubscribeToTaskRequest, context: ServerCallContext
    ) -> AsyncGenerator[Event]:
        async with _visiting(context) as visit:
            view = await visit.get(convert(params.id, Name, field="id"))
            if view.status in FINAL:
                raise errors.UnsupportedOperationError(f"The task is already {view.status}; read it with GetTask.")
            async for event in _follow(visit, view, FINAL):
                yield event

    async def on_get_task(self, params: types.GetTaskRequest, context: ServerCallContext) -> types.Task:
        async with _visiting(context) as visit:
            return as_task(await visit.get(convert(params.id, Name, field="id")))

    async def on_cancel_task(self, params: types.CancelTaskRequest, context: ServerCallContext) -> types.Task:
        async with _visiting(context) as visit:
            return as_task(await visit.cancel(convert(params.id, Name, field="id")))

    async def on_list_tasks(
        self, params: types.ListTasksRequest, context: ServerCallContext
    ) -> types.ListTasksResponse:
        async with _visiting(context) as visit:
            return await list_tasks(visit.principal, params)

    async def on_get_extended_agent_card(self, params: object, context: ServerCallContext) -> types.AgentCard:
        async with _visiting(context) as visit:
            return await a2a_card.extended(visit.principal)

    on_create_task_push_notification_config = on_get_task_push_notification_config = _no_push
    on_list_task_push_notification_configs = on_delete_task_push_notification_config = _no_push


class _ContextBuilder(DefaultServerCallContextBuilder):
    def build(self, request: Request) -> ServerCallContext:
        context = super().build(request)
        context.state["visit"] = request.scope["visit"]
        return context


_dispatcher = JsonRpcDispatcher(Handler(), _ContextBuilder(), enable_v0_3_compat=True)


async def application(scope: Scope, receive: Receive, send: Send) -> None:
    response = await _dispatcher.handle_requests(Request(scope, receive))
    await response(scope, receive, send)
