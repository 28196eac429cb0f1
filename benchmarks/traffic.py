"""A fleet that beats, and ways to send it tasks."""

import asyncio
import itertools
import random
import time
import uuid
from collections.abc import Callable
from typing import Any

from benchmarks.service import Service
from benchmarks.wire import Agent, Connection

CAPABILITIES = 50
BEAT_SECONDS = 10
Make = Callable[[], dict[str, Any]]


def percentile_ms(seconds: list[float], share: float) -> float:
    return round(1000 * sorted(seconds)[int(share * (len(seconds) - 1))], 1)


async def until(condition: Callable[[], bool], seconds: float = 90) -> None:
    async with asyncio.timeout(seconds):
        while not condition():
            await asyncio.sleep(0.01)


class Traffic:
    def __init__(self, service: Service) -> None:
        self.service, self.agent = service, Agent()
        self.admin_key = service.command("key", "admin", "--admin")
        self._key = service.command("key", "bench", "--call", "*", "--serve", "*")
        self._capabilities = itertools.cycle([f"skill{number}" for number in range(CAPABILITIES)])

    async def start(self, agents: int = 500) -> "Traffic":
        """Each agent has three of the capabilities."""
        await self.agent.start()
        self._registered: list[str] = []
        self._beating = asyncio.create_task(self._beat(agents))
        connection = await self.connect()
        for number in range(agents):
            skills = [f"skill{(number + offset) % CAPABILITIES}" for offset in (0, 17, 31)]
            await self.register(connection, f"agent{number}", skills, heartbeat_interval=BEAT_SECONDS)
            self._registered.append(f"agent{number}")
        await self.saturate(self.tasks(), count=2000)
        return self

    def stop(self) -> None:
        self._beating.cancel()

    async def connect(self, admin: bool = False) -> Connection:
        return await Connection.open(self.service.port, self.admin_key if admin else self._key)

    async def register(self, connection: Connection, agent_id: str, skills: list[str], **fields: Any) -> None:
        profile = {"agent_id": agent_id, "skills": skills, "endpoint": self.agent.url, "heartbeat_interval": 3600}
        await connection.request("POST", "agents", profile | fields)

    async def configure(self, capability: str, **fields: Any) -> None:
        await (await self.connect(admin=True)).request("PUT", f"capabilities/{capability}", fields)

    def tasks(self, capability: str | None = None, size: int = 200, **probe: Any) -> Make:
        text = "".join(random.Random(size).choices("abcdefghij klmnop", k=max(size - 50, 0)))
        return lambda: {
            "task_id": str(uuid.uuid4()),
            "target_capability": capability or next(self._capabilities),
            "payload": {"sent_at": time.monotonic(), "text": text, **probe},
        }

    async def flood(self, make: Make, count: int, connections: int = 64, batch: int = 0, wait: bool = False) -> None:
        """Submits as fast as the service acknowledges."""
        turns, path = (
            iter(range(count // (batch or 1))),
            "tasks/batch" if batch else "tasks?wait=60" if wait else "tasks",
        )

        async def produce() -> None:
            connection = await self.connect()
            for _ in turns:
                await connection.request("POST", path, {"tasks": [make() for _ in range(batch)]} if batch else make())
            connection.transport.close()

        await asyncio.gather(*(produce() for _ in range(connections)))

    async def saturate(self, make: Make, count: int, **how: Any) -> int:
        """Tasks a second, from the first submit to the last answer of the agent."""
        started, goal = time.monotonic(), self.agent.answered + count
        await self.flood(make, count, **how)
        await until(lambda: self.agent.answered >= goal)
        self.agent.delays.clear()
        return round(count / (time.monotonic() - started))

    async def pace(self, make: Make, per_second: float, seconds: float) -> dict[str, float]:
        """Open loop: Poisson arrivals that never wait for an earlier answer. Times count from when a task was due."""
        idle, acknowledged, chance = [await self.connect() for _ in range(64)], list[float](), random.Random(1)
        self.agent.delays.clear()

        async def send(due: float) -> None:
            connection, task = idle.pop() if idle else await self.connect(), make()
            task["payload"]["sent_at"] = due
            await connection.request("POST", "tasks", task)
            acknowledged.append(time.monotonic() - due)
            idle.append(connection)

        due, count = time.monotonic(), int(per_second * seconds)
        async with asyncio.TaskGroup() as sending:
            for _ in range(count):
                due += chance.expovariate(per_second)
                while (early := due - time.monotonic()) > 0:
                    await asyncio.sleep(max(early, 0.001))
                sending.create_task(send(due))
        await until(lambda: len(self.agent.delays) >= count)
        series = {"ack": acknowledged, "to_agent": self.agent.delays}
        return {f"{name}_p{at}_ms": percentile_ms(times, at / 100) for name, times in series.items() for at in (50, 99)}

    async def _beat(self, agents: int) -> None:
        async def share(first: int, step: int) -> None:
            connection, due = await self.connect(), time.monotonic() + first * BEAT_SECONDS / agents
            for number in itertools.cycle(range(first, agents, step)):
                await asyncio.sleep(due - time.monotonic())
                due += step * BEAT_SECONDS / agents
                if number < len(self._registered):
                    beat = {"load_level": random.randrange(7) / 10}
                    await connection.request("POST", f"agents/{self._registered[number]}/heartbeat", beat)

        step = max(agents // 50, 1)
        await asyncio.gather(*(share(first, step) for first in range(step)))
