"""Agents that do the work, write down each effect, and misbehave at random."""

import asyncio
import contextlib
import functools
import random
import time
import uuid
from collections import Counter

import msgspec
from aiohttp import web

from tests.faults import misbehaviour
from tests.faults.record import Visit
from tests.faults.scenario import AGENTS, CAPABILITIES
from tests.support import free_port

_MISBEHAVIOURS = (*misbehaviour.LEAVE_DOUBT, *misbehaviour.SPOIL_THE_RESULT, misbehaviour.compressed)
# Per thousand deliveries. The first three do not carry the work out; "vanish" sends no receipt, whether it did or not.
CONDUCT = {"refuse": 2, "err": 15, "reject": 5, "vanish": 2, "misbehave": 15, "accept": 40, "late": 2, "answer": 919}
_RECEIPT_WITHIN_MS = 3000
_FAILURES = {"refuse": (429, True), "err": (500, True), "reject": (422, False)}


class Fleet:
    def __init__(self, call, record, seed, spawn):
        self._call, self._record, self._seed, self._spawn = call, record, seed, spawn
        self._deliveries = Counter()
        self._done = set()  # by idempotent agents: (agent id, task id)
        self._called_off = set()

    @contextlib.asynccontextmanager
    async def serving(self):
        async with contextlib.AsyncExitStack() as cleanup:
            for agent_id, profile in AGENTS.items():
                registration = {"agent_id": agent_id, "heartbeat_interval": 5} | profile._asdict()
                if not registration.pop("pulls"):
                    server = web.Server(
                        functools.partial(self._serve, agent_id), access_log=None, handler_cancellation=True
                    )
                    port = free_port()
                    listener = await asyncio.get_running_loop().create_server(server, "127.0.0.1", port, backlog=1024)
                    cleanup.push_async_callback(server.shutdown, 0.1)
                    cleanup.callback(listener.close)
                    registration["endpoint"] = f"http://127.0.0.1:{port}/"
                await self._call("POST", "/agents", registration)
                cleanup.callback(self._spawn(self._beat(agent_id)).cancel)
                if profile.pulls:
                    cleanup.callback(self._spawn(self._pull(agent_id)).cancel)
            yield

    def confirm_not_executed(self, task):
        """What an operator asks the agents. After a yes, they ignore any of these attempts that is still on its way."""
        if self._record.effects.get(task["payload"]["work"]):
            return False
        self._called_off.update(attempt["attempt_id"] for attempt in task["attempts"])
        return True

    async def _beat(self, agent_id):
        while True:
            await self._call("POST", f"/agents/{agent_id}/heartbeat", {})
            await asyncio.sleep(2)

    async def _pull(self, agent_id):
        while True:
            query = f"wait=1&max=50&timeout_ms={_RECEIPT_WITHIN_MS}&claim_id={uuid.uuid4()}"
            claimed = await self._call("POST", f"/agents/{agent_id}/claim?{query}", {})
            for delivery in claimed["items"] if claimed else ():
                self._spawn(self._report(*self._take(agent_id, delivery)))
            await asyncio.sleep(0.02)

    async def _serve(self, agent_id, request):
        visit, conduct, result, dice = self._take(agent_id, msgspec.json.decode(await request.read()))
        if conduct in ("accept", "late", "vanish"):
            self._spawn(self._report(visit, conduct, result, dice))
            await asyncio.sleep(dice.random() * 0.03)  # so that some receipts overtake their 202
            return web.json_response({"timeout_ms": _RECEIPT_WITHIN_MS}, status=202)
        try:
            await asyncio.sleep(dice.random() * 0.05)
            if conduct in _FAILURES:
                status, retryable = _FAILURES[conduct]
                body = {"error": conduct, "retryable": retryable}
                return web.json_response(body, status=status, headers={"Retry-After": "0"})
            if conduct == "misbehave":
                self._record.counts["bad replies"] += 1
                return await dice.choice(_MISBEHAVIOURS)(request, result)
            return web.json_response(result)
        finally:
            visit.left_at = time.time()

    async def _report(self, visit, conduct, result, dice):
        await asyncio.sleep(_RECEIPT_WITHIN_MS / 1000 + dice.random() if conduct == "late" else dice.random() * 0.05)
        visit.left_at = time.time()
        if conduct == "vanish":
            return
        if conduct in _FAILURES:
            receipt = {"status": "failed", "error": conduct, "retryable": _FAILURES[conduct][1]}
        else:
            receipt = {"status": "unknown"} if conduct == "misbehave" else {"status": "succeeded", "result": result}
        for sent in ({"status": "running", "timeout_ms": _RECEIPT_WITHIN_MS}, receipt)[dice.random() > 0.1 :]:
            self._record.counts["receipts"] += 1
            sent["attempt_id"] = visit.attempt_id
            await self._call("POST", f"/tasks/{visit.task_id}/receipt", sent, expect=(200, 409))

    def _take(self, agent_id, delivery):
        """Decides what to make of a delivery, and has its effect at once if it is to have one."""
        task_id, work = delivery["task_id"], delivery["payload"]["work"]
        visit = Visit(agent_id, task_id, delivery["attempt_id"], time.time())
        self._record.visits.append(visit)
        self._deliveries[work] += 1
        dice = random.Random(f"{self._seed} {work} {self._deliveries[work]}")
        (conduct,) = dice.choices(list(CONDUCT), CONDUCT.values())
        if delivery["payload"].get("probe"):
            conduct = "answer"
        if visit.attempt_id in self._called_off:
            conduct = "err"
        executes = dice.random() < 0.5 if conduct == "vanish" else conduct not in _FAILURES
        writes = CAPABILITIES[delivery["target_capability"]]["side_effect"]
        if executes and writes and (agent_id, task_id) not in self._done:
            self._record.effects[work].append(task_id)
            if AGENTS[agent_id].idempotent:
                self._done.add((agent_id, task_id))
        return visit, conduct, {"work": work}, dice
