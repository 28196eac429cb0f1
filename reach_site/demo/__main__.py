"""The process that `reach demo` supervises beside web and the workers."""

import asyncio
import contextlib
import json
import os

import aiohttp

from reach_site.demo.capabilities import POLICIES
from reach_site.demo.client import Client
from reach_site.demo.fleet import fleet
from reach_site.demo.traffic import STREAMS


async def run(url: str, keys: dict[str, str]) -> None:
    async with aiohttp.ClientSession() as session, contextlib.AsyncExitStack() as cleanup:
        clients = {principal: Client(session, url, key) for principal, key in keys.items()}
        for capability, policy in POLICIES.items():
            await clients["demo-admin"].call("PUT", f"/capabilities/{capability}", policy)
        agents = fleet()
        for agent in agents:
            await agent.open(clients[agent.principal])
            cleanup.push_async_callback(agent.close)
        await asyncio.gather(
            *(agent.run() for agent in agents), *(stream.run(clients[stream.principal]) for stream in STREAMS)
        )


if __name__ == "__main__":
    with contextlib.suppress(KeyboardInterrupt):
        asyncio.run(run(os.environ["DEMO_URL"], json.loads(os.environ["DEMO_KEYS"])))
