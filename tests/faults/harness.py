"""One run: traffic and faults together, then calm, then the record and the database for the checker."""

import asyncio
import gc
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import aiohttp
import uvloop

from dispatch.models import Ready, Slot
from dispatch.store.loop import in_thread
from tests.faults import injections
from tests.faults.caller import Caller
from tests.faults.cluster import forget_connections, has_lease, is_listed_by_rq
from tests.faults.fleet import Fleet
from tests.faults.record import Record, Stored
from tests.faults.scenario import CAPABILITIES, SETTINGS
from tests.faults.traffic import Traffic

CALM_SECONDS = 90


def run(cluster, *, seed, tasks, faults, seconds):
    """Spreads the tasks and faults over `seconds`. Traffic goes on until the last fault is over."""
    admin = cluster.stack.key("harness", call="*", serve="*", admin=True)
    admin.ok("PUT", "/routing", SETTINGS)
    for name, policy in CAPABILITIES.items():
        admin.ok("PUT", f"/capabilities/{name}", policy)
    record = Record()
    forget_connections()
    gc.disable()  # scanning the growing record would stall every agent at once
    try:
        uvloop.run(_Run(cluster, record, seed).perform(admin.key, tasks, faults, seconds))
    finally:
        gc.enable()
    return record, Stored.read()


class _Run:
    def __init__(self, cluster, record, seed):
        self._cluster, self._stack, self._record, self._seed = cluster, cluster.stack, record, seed
        self._background = set()

    async def perform(self, key, tasks, faults, seconds):
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
            call = Caller(session, self._stack.urls, key, self._record)
            fleet = Fleet(call, self._record, self._seed, self._spawn)
            traffic = Traffic(call, fleet, self._record, self._seed, self._spawn)
            async with fleet.serving():
                operators = [self._spawn(traffic.operate()) for _ in range(2)]
                injecting = self._spawn(self._inject_all(faults, seconds))
                producing = self._spawn(
                    traffic.produce(tasks / seconds, lambda sent: sent >= tasks and injecting.done())
                )
                await injecting
                await self._probe([Caller(session, [url], key, self._record) for url in self._stack.urls])
                await producing
                for operator in operators:
                    operator.cancel()
                await self._wait_until(self._is_idle, "the queue to empty")
                await self._wait_until(self._is_whole, "every worker to be back")
            for task in self._background:
                task.cancel()
            await asyncio.gather(*self._background, return_exceptions=True)

    def _spawn(self, work):
        self._background.add(task := asyncio.create_task(work))
        task.add_done_callback(self._reap)
        return task

    def _reap(self, task):
        self._background.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self._record.surprises.append(f"{task.get_coro().__qualname__}: {error!r}")

    async def _inject_all(self, count, seconds):
        """Faults overlap, except on one victim."""
        busy, running = defaultdict(asyncio.Lock), []

        async def inject(name, victim):
            async with busy[victim.name]:
                if not victim.alive:
                    self._record.surprises.append(f"{victim.name} exited by itself: {victim.output()[-1000:]}")
                fault = injections.FAULTS[name]
                if await asyncio.get_running_loop().run_in_executor(threads, fault, self._cluster, victim) is not False:
                    self._record.faults[name] += 1

        with ThreadPoolExecutor(8) as threads:
            for name, victim in injections.plan(self._stack, self._seed, count):
                await asyncio.sleep(seconds / count)
                running.append(self._spawn(inject(name, victim)))
            await asyncio.gather(*running, return_exceptions=True)
        self._calm_since = time.time()
        forget_connections()

    async def _probe(self, webs):
        """Every capability must work again through every web."""

        async def succeeds(work, call, capability):
            submission = {"task_id": f"probe{work}", "target_capability": capability, "priority": 9}
            await call("POST", "/tasks", submission | {"payload": {"work": work, "probe": True}})
            while time.time() < self._calm_since + CALM_SECONDS:
                task = await call("GET", f"/tasks/probe{work}?wait=1")
                if task and task["status"] == "succeeded":
                    return True
                await asyncio.sleep(0.1)
            self._record.surprises.append(f"A probe did not succeed: {await call('GET', f'/tasks/probe{work}')}")
            return False

        probes = [(call, capability) for call in webs for capability in CAPABILITIES]
        if all(await asyncio.gather(*(succeeds(-1 - 10 * n, *probe) for n, probe in enumerate(probes)))):
            self._record.resumed_after = time.time() - self._calm_since

    async def _wait_until(self, condition, what):
        give_up_at = time.time() + CALM_SECONDS
        while not await in_thread(condition):
            if time.time() > give_up_at:
                return self._record.surprises.append(f"Waited in vain for {what}")
            await asyncio.sleep(0.25)

    def _is_idle(self):
        # Twice, since a task may pass from one table to the other between the two looks.
        return not any(table.objects.exists() for table in (Ready, Slot, Ready, Slot))

    def _is_whole(self):
        return all(worker.alive and has_lease(worker) and is_listed_by_rq(worker) for worker in self._stack.workers)
