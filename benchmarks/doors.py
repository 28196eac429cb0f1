"""Latency and throughput of each door, beside plain REST.

    python benchmarks/doors.py http://127.0.0.1:8080 ADMIN_KEY

A call submits a task and waits for an agent to echo its payload. Latency is for one caller, throughput for many.
The official clients are used, so their cost is in the figures. The agents run in a second process.
"""

import argparse
import asyncio
import contextlib
import multiprocessing
import secrets
import socket
import statistics
import time
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

import aiohttp
import httpx2
import msgspec
from a2a import types
from a2a.client import ClientConfig, create_client
from a2a.helpers import new_data_part
from aiohttp import web
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from agent_reach import Agent, AsyncAgentReachClient

SIZES = {"100 B": 100, "10 kB": 10_000, "1 MB": 1_000_000}
Call = Callable[[str], Awaitable[Any]]


def run_agents(url: str, key: str, name: str, listener: socket.socket) -> None:
    async def echo(request: web.Request) -> web.Response:
        payload = msgspec.json.decode(await request.read(), type=dict[str, msgspec.Raw])["payload"]
        return web.Response(body=bytes(payload), content_type="application/json")

    puller = Agent(url, agent_id=f"{name}-pull", api_key=key)

    @puller.tool(f"{name}.pull", side_effect=False)
    async def pulled(text: str) -> dict[str, str]:
        return {"text": text}

    async def serve() -> None:
        application = web.Application(client_max_size=4_000_000)
        application.router.add_post("/", echo)
        runner = web.AppRunner(application, access_log=None)
        await runner.setup()
        await web.SockSite(runner, listener).start()
        await puller.serve()

    asyncio.run(serve())


@contextlib.asynccontextmanager
async def open_doors(url: str, key: str, name: str, rest: aiohttp.ClientSession) -> AsyncIterator[dict[str, Call]]:
    capability = f"{name}.push"
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {key}"}, timeout=60, trust_env=False) as http,
        Client(streamable_http_client(f"{url}/mcp", http_client=http)) as mcp,
        AsyncAgentReachClient(url, api_key=key) as sdk,
    ):
        a2a = await create_client(url, ClientConfig(httpx_client=http, streaming=False))

        async def by_rest(text: str, target: str = capability) -> Any:
            body = msgspec.json.encode({"target_capability": target, "payload": {"text": text}})
            async with rest.post("/api/v1/tasks?wait=30", data=body) as response:
                return msgspec.json.decode(await response.read())["result"]["text"]

        async def by_sdk(text: str) -> Any:
            return (await sdk.reach(capability, {"text": text})).result["text"]

        async def by_mcp(text: str) -> Any:
            return (await mcp.call_tool(capability, {"text": text})).structured_content["text"]

        async def by_a2a(text: str) -> Any:
            message = types.Message(message_id=str(uuid.uuid4()), role="ROLE_USER", metadata={"capability": capability})
            message.parts.append(new_data_part({"text": text}))
            [reply] = [reply async for reply in a2a.send_message(types.SendMessageRequest(message=message))]
            return reply.task.artifacts[0].parts[0].data.struct_value["text"]

        yield {
            "REST": by_rest,
            "Python SDK": by_sdk,
            "REST, pull agent": lambda text: by_rest(text, f"{name}.pull"),
            "MCP": by_mcp,
            "A2A": by_a2a,
        }


async def measure(call: Call, text: str, callers: int, seconds: float) -> tuple[list[float], float]:
    """Each call's milliseconds, and calls a second."""
    started, timings = time.perf_counter(), list[float]()

    async def keep_calling() -> None:
        while True:
            began = time.perf_counter()
            if await call(text) != text:
                raise RuntimeError("The echo differs from what was sent.")
            timings.append((time.perf_counter() - began) * 1000)
            if time.perf_counter() - started >= seconds:
                return

    await asyncio.gather(*(keep_calling() for _ in range(callers)))
    return timings, len(timings) / (time.perf_counter() - started)


async def report(doors: dict[str, Call], callers: int, seconds: float) -> None:
    print("| Payload | Door | Calls timed | p50 ms | p95 ms | Callers | Tasks/s |\n|---|---|--:|--:|--:|--:|--:|")
    for label, size in SIZES.items():
        text = ("lorem ipsum " * (size // 12 + 1))[: size - len('{"text":""}')]
        many = callers if size < 100_000 else max(1, callers // 8)
        for door, call in doors.items():
            await call(text)
            timings = sorted((await measure(call, text, 1, seconds))[0])
            _, rate = await measure(call, text, many, seconds)
            p50, p95 = statistics.median(timings), timings[int(len(timings) * 0.95)]
            print(f"| {label} | {door} | {len(timings)} | {p50:.1f} | {p95:.1f} | {many} | {rate:.0f} |", flush=True)


async def main(url: str, key: str, callers: int, seconds: float) -> None:
    name, listener = f"bench-{secrets.token_hex(3)}", socket.create_server(("127.0.0.1", 0))
    agents = multiprocessing.get_context("spawn").Process(target=run_agents, args=(url, key, name, listener))
    pushed = {
        "agent_id": f"{name}-push",
        "skills": [f"{name}.push"],
        "endpoint": f"http://127.0.0.1:{listener.getsockname()[1]}/",
        "heartbeat_interval": 600,
        "capabilities": [{"name": f"{name}.push", "side_effect": False}],
    }
    async with aiohttp.ClientSession(url, headers={"Authorization": f"Bearer {key}"}, raise_for_status=True) as rest:
        await rest.post("/api/v1/agents", json=pushed)
        await rest.put(f"/api/v1/capabilities/{name}.pull", json={})
        agents.start()
        try:
            async with open_doors(url, key, name, rest) as doors:
                await report(doors, callers, seconds)
        finally:
            agents.terminate()
            for kind in ("push", "pull"):
                await rest.delete(f"/api/v1/agents/{name}-{kind}", raise_for_status=False)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("url", help="a service on this host")
    parser.add_argument("key", help="an admin's key")
    parser.add_argument("--callers", type=int, default=32, help="for throughput; an eighth as many at 1 MB")
    parser.add_argument("--seconds", type=float, default=1.2, help="for each of the 30 measurements")
    arguments = parser.parse_args()
    asyncio.run(main(arguments.url.rstrip("/"), arguments.key, arguments.callers, arguments.seconds))
