"""Clients and servers made with the official MCP and A2A packages."""

import asyncio
import contextlib
import socket
import threading
import uuid

import httpx2
import uvicorn
from a2a import types
from a2a.client import ClientConfig, create_client
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes, create_rest_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from google.protobuf.json_format import MessageToDict, ParseDict
from google.protobuf.struct_pb2 import Value
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from starlette.applications import Starlette
from starlette.responses import PlainTextResponse

from tests.support.client import NO_CERTIFICATES
from tests.support.waiting import wait_for


def http_client(key):
    headers = {"Authorization": f"Bearer {key}"}
    return httpx2.AsyncClient(headers=headers, timeout=30, verify=NO_CERTIFICATES, trust_env=False)


@contextlib.asynccontextmanager
async def mcp_client(url, key, wait=20, **options):
    async with (
        http_client(key) as http,
        Client(streamable_http_client(f"{url}/mcp?wait={wait}", http_client=http), **options) as client,
    ):
        yield client


@contextlib.asynccontextmanager
async def a2a_client(card_or_url, key, **config):
    async with http_client(key) as http:
        yield await create_client(card_or_url, ClientConfig(httpx_client=http, **config))


def data_part(value):
    return types.Part(data=ParseDict(value, Value()))


def a2a_request(capability, *contents, **fields):
    parts = [types.Part(text=content) if isinstance(content, str) else data_part(content) for content in contents]
    defaults = {"message_id": str(uuid.uuid4()), "metadata": {"capability": capability} if capability else {}}
    return types.SendMessageRequest(message=types.Message(role=types.Role.ROLE_USER, parts=parts, **defaults | fields))


class Served:
    """An ASGI application on a loopback port. `intercept(headers, body)` may answer in its place."""

    def __init__(self, make_application):
        self._socket = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._socket.getsockname()[1]}"
        self.requests, self.intercept = [], lambda headers, body: None
        self._application = make_application(self.url)
        config = uvicorn.Config(self._handle, interface="asgi3", log_config=None, timeout_graceful_shutdown=0.1)
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=([self._socket],), daemon=True)
        self._thread.start()
        wait_for(lambda: self._server.started)

    def stop(self):
        self._server.should_exit = True
        self._thread.join()

    async def _handle(self, scope, receive, send):
        if scope["type"] != "http":
            return await self._application(scope, receive, send)
        messages = [await receive()]
        while messages[-1].get("more_body"):
            messages.append(await receive())
        headers = {name.decode(): value.decode() for name, value in scope["headers"]}
        body = b"".join(message.get("body", b"") for message in messages)
        self.requests.append((headers, body))

        async def replay():
            return messages.pop(0) if messages else await receive()

        return await (self.intercept(headers, body) or self._application)(scope, replay, send)


def answering(marker, status, text="", **headers):
    """An `intercept` for the requests whose body holds `marker`."""
    return lambda _, body: PlainTextResponse(text, status, headers) if marker in body else None


class Executor(AgentExecutor):
    """Does what the payload's `do` says."""

    def __init__(self):
        self.messages, self.cancelled, self.finish = [], [], threading.Event()

    async def execute(self, context, event_queue):
        message = context.message
        self.messages.append(message)
        if message.parts[0].HasField("text"):
            said = types.Part(text=f"heard {message.parts[0].text}")
            return await event_queue.enqueue_event(types.Message(message_id="r", role="ROLE_AGENT", parts=[said]))
        submitted = types.TaskStatus(state="TASK_STATE_SUBMITTED")
        await event_queue.enqueue_event(types.Task(id=context.task_id, context_id=context.context_id, status=submitted))
        updater = TaskUpdater(event_queue, context.task_id, context.context_id)
        await updater.start_work()
        payload = MessageToDict(message.parts[0].data)
        if payload.get("do") == "fail":
            return await updater.failed(updater.new_agent_message([types.Part(text="no such order")]))
        if payload.get("do") == "ask":
            return await updater.requires_input(updater.new_agent_message([types.Part(text="which order?")]))
        while payload.get("do") == "linger" and not self.finish.is_set():
            await asyncio.sleep(0.02)
        await updater.add_artifact([data_part({"echo": payload})])
        return await updater.complete()

    async def cancel(self, context, event_queue):
        self.cancelled.append(context.task_id)
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


def a2a_application(url, skill, executor, binding="JSONRPC", version="1.0"):
    card = types.AgentCard(
        name="Remote",
        description="An agent for tests.",
        version="1",
        supported_interfaces=[
            types.AgentInterface(url=f"{url}/rpc", protocol_binding=binding, protocol_version=version)
        ],
        capabilities=types.AgentCapabilities(),
        default_input_modes=["application/json", "text/plain"],
        default_output_modes=["application/json"],
        skills=[types.AgentSkill(id=skill, name="Orders", description="Looks after orders.", tags=["orders"])],
    )
    handler = DefaultRequestHandler(executor, InMemoryTaskStore(), card)
    rpc = create_jsonrpc_routes(handler, "/rpc", enable_v0_3_compat=True)
    return Starlette(routes=[*create_agent_card_routes(card), *rpc, *create_rest_routes(handler, path_prefix="/rpc")])
