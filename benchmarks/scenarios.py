"""Each scenario gets a new service and returns its figures."""

import asyncio
import os
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Awaitable, Callable
from typing import Any

import aiohttp

from benchmarks import console
from benchmarks.chores import chores
from benchmarks.service import Service, running
from benchmarks.traffic import Traffic, until

Figures = dict[str, Any]
SUSTAINED_MINUTES = int(os.environ.get("BENCH_MINUTES", 10))
STORED_TASKS = int(os.environ.get("BENCH_STORED", 1_000_000))
REFRESH_AT_AGE_SECONDS = 1.6  # as in live.js
PAIRS = 5  # where two cases are compared: a machine's speed drifts, so they take turns


async def _at_full_load(service: Service, count: int, **how: Any) -> Figures:
    traffic = await Traffic(service).start()
    before = service.cpu_seconds()
    rate = await traffic.saturate(traffic.tasks(), count, **how)
    spent = service.cpu_seconds() - before
    return {
        "tasks_per_s": rate,
        "cpu_us_per_task": {part: round(seconds / count * 1e6) for part, seconds in spent.items()},
    }


async def throughput(service: Service) -> Figures:
    """One task a request, over 64 connections."""
    return await _at_full_load(service, 60_000)


async def batch(service: Service) -> Figures:
    """500 tasks a request."""
    return await _at_full_load(service, 100_000, connections=2, batch=500)


async def paced(service: Service) -> Figures:
    """An open loop at 50 and at 2,000 tasks a second."""
    traffic = await Traffic(service).start()
    figures: Figures = {rate: await traffic.pace(traffic.tasks(), int(rate), 30) for rate in ("50", "2000")}
    share = "sum(value) filter (where detail = 'hit') / sum(value)"
    return figures | {
        "index_hit_rate": service.ask(f"select {share} from dispatch_tally where (span, metric) = (0, 'index')")
    }


async def in_flight(service: Service) -> Figures:
    """10,000 slow deliveries in one worker, with a fast capability beside them."""
    traffic = await Traffic(service).start()
    await traffic.register(await traffic.connect(), "thinker", ["think"], max_concurrency=10_000)
    await traffic.flood(traffic.tasks("think", seconds=20), 10_000, connections=2, batch=500)
    await until(lambda: traffic.agent.in_flight >= 10_000)
    fast = await traffic.pace(traffic.tasks(), 200, 8)
    return {"in_flight": traffic.agent.in_flight, "worker_mb": round(service.megabytes()["worker"]), "fast": fast}


async def history(service: Service) -> Figures:
    """Every console page on top of stored tasks, and then full load, in turn with an empty service."""
    seed = [sys.executable, "-m", "benchmarks.seed", "--tasks", str(STORED_TASKS)]
    slow_pages = console.measure(service, subprocess.check_output(seed, env=service.env, text=True).strip(), 20)
    with running() as empty:
        fleets = {"with_history": await Traffic(service).start(), "empty": await Traffic(empty).start()}
        rates: dict[str, list[int]] = {name: [] for name in fleets}
        for name in [*fleets] * PAIRS:
            rates[name].append(await fleets[name].saturate(fleets[name].tasks(), 50_000))
        fleets["empty"].stop()
    return {"stored": STORED_TASKS, "slow_pages": slow_pages, **rates}


async def consoles(service: Service) -> Figures:
    """Full load, without and with twenty open consoles."""
    traffic = await Traffic(service).start()
    service.command("user", "watcher", "--role", "admin")
    link = service.command(
        "shell", "-v0", "-c", "from dispatch.services import users; print(users.sign_in_link('watcher'))"
    )
    rates: dict[str, list[int]] = {"alone": [], "watched": []}
    async with aiohttp.ClientSession(service.url, cookie_jar=aiohttp.CookieJar(unsafe=True)) as browser:
        await browser.get(link)

        async def watch(path: str) -> None:
            """Keeps time as the console's script does."""
            await asyncio.sleep(random.random() * REFRESH_AT_AGE_SECONDS)
            while True:
                age = 0.0
                if turn == "watched":
                    async with browser.get(path, headers={"X-Live": "1"}, allow_redirects=False) as page:
                        assert page.status == 200 and await page.read()
                        age = int(page.headers["X-Age-Ms"]) / 1000
                await asyncio.sleep(max(REFRESH_AT_AGE_SECONDS - age, 0.2))

        turn, paths = "alone", ("/", "/agents/", "/tasks/", "/queue/", "/routing/") * 4
        watching = [asyncio.create_task(watch(path)) for path in paths]
        for turn in ("alone", "watched", "watched", "alone") * 15:  # many short turns: the gap is less than the drift
            rates[turn].append(await traffic.saturate(traffic.tasks(), 10_000))
        assert all(watcher.cancel() for watcher in watching)
    return {name: round(statistics.harmonic_mean(each)) for name, each in rates.items()}


async def sustained(service: Service) -> Figures:
    """Full load for minutes on end."""
    traffic = await Traffic(service).start()
    minutes = await _by_the_minute(traffic)
    stored = service.ask("select pg_database_size(current_database())")
    return {"minutes": minutes, "tasks": traffic.agent.answered, "bytes_per_task": stored // traffic.agent.answered}


async def strained(service: Service) -> Figures:
    """The same with a second worker, 5,000 agents, and a million tasks that wait on a paused capability."""
    traffic = await Traffic(service).start(agents=5000)
    await traffic.configure("held", paused=True)
    await traffic.flood(traffic.tasks("held"), 1_000_000, connections=2, batch=1000)
    return {"minutes": await _by_the_minute(traffic)}


async def _by_the_minute(traffic: Traffic) -> list[Figures]:
    service, minutes = traffic.service, []
    for _ in range(SUSTAINED_MINUTES):
        started, own, answered = time.monotonic(), time.process_time(), traffic.agent.answered
        while time.monotonic() - started < 60:
            await traffic.saturate(traffic.tasks(), 20_000)
        done = traffic.agent.answered - answered
        minute = {
            "tasks_per_s": done / (time.monotonic() - started),
            # The load's own work never changes, so this rises only when the machine slows.
            "load_us_per_task": (time.process_time() - own) / done * 1e6,
            **{f"{part}_mb": size for part, size in service.megabytes().items() if part in ("web", "worker")},
        }
        minutes.append({name: round(value) for name, value in minute.items()})
    return minutes


async def variety(service: Service) -> Figures:
    """Tasks a second for other sizes and features."""
    traffic = await Traffic(service).start()
    tasks, connection = traffic.tasks, await traffic.connect()
    for name in ("single", "checked", "flaky"):
        await traffic.register(connection, name, [name], max_concurrency=1000)
    properties = {"text": {"type": "string", "pattern": "^[a-p ]*$"}, "sent_at": {"type": "number", "minimum": 0}}
    await traffic.configure("checked", input_schema={"properties": properties, "required": list(properties)})
    await traffic.configure("flaky", backoff_base_ms=0)
    await (await traffic.connect(admin=True)).request("PUT", "routing", {"breaker_failures": 1_000_000})
    plain = tasks()
    return {
        "100_B": await traffic.saturate(tasks(size=100), 20_000),
        "7_kB": await traffic.saturate(tasks(size=7000), 10_000),
        "90_kB": await traffic.saturate(tasks(size=90_000), 2000, connections=16),
        "1_MB": await traffic.saturate(tasks(size=1_000_000), 200, connections=4),
        "wait": await traffic.saturate(plain, 15_000, wait=True),
        "one_agent": await traffic.saturate(tasks("single"), 20_000),
        "schema": await traffic.saturate(tasks("checked"), 20_000),
        "schema_30_kB": await traffic.saturate(tasks("checked", size=30_000), 2000),
        "business_key": await traffic.saturate(lambda: plain() | {"business_key": "order"}, 20_000),
        "one_retry_each": await traffic.saturate(tasks("flaky", failures=1), 10_000),
    }


async def idle(service: Service) -> Figures:
    """A warm start, and then nothing to do."""
    service.stop()
    start = service.start()
    await asyncio.sleep(10)
    before = service.cpu_seconds()
    await asyncio.sleep(30)
    spent = service.cpu_seconds() - before
    return {
        "warm_start_s": round(start, 2),
        "percent_of_a_core": {part: round(seconds / 30 * 100, 2) for part, seconds in spent.items()},
        "megabytes": round(service.megabytes().total()),
    }


async def doors(service: Service) -> Figures:
    """REST, the SDK, pull agents, MCP and A2A. It prints a table of its own."""
    key = service.command("key", "admin", "--admin")
    process = await asyncio.create_subprocess_exec(sys.executable, "-m", "benchmarks.doors", service.url, key)
    return {"exit_code": await process.wait()}


ALL: list[Callable[[Service], Awaitable[Figures]]] = [
    *(throughput, batch, paced, in_flight),
    *(variety, doors, idle, consoles, chores, history, sustained, strained),
]
