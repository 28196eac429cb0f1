"""Producers and operators."""

import asyncio
import random
import time
from datetime import UTC, datetime, timedelta

from tests.faults.scenario import SHARES

_BATCH = 20
_BATCH_SHARE = 0.12
_MOST_REQUESTS = 200
_RACED = (200, 409)


class Traffic:
    def __init__(self, call, fleet, record, seed, spawn):
        self._call, self._fleet, self._record, self._seed, self._spawn = call, fleet, record, seed, spawn
        self._requests = set()

    async def produce(self, per_second, enough):
        """Submits at a steady rate until `enough(count)`, and returns when everything is acknowledged."""
        dice, work, started = random.Random(self._seed), 0, time.time()
        while not enough(work):
            await asyncio.sleep(started + work / per_second - time.time())
            if len(self._requests) >= _MOST_REQUESTS:
                await asyncio.wait(self._requests, return_when=asyncio.FIRST_COMPLETED)
            count = _BATCH if dice.random() < _BATCH_SHARE else 1
            submissions = [_submission(work + offset, dice) for offset in range(count)]
            work += count
            self._start(self._submit_batch(submissions) if count > 1 else self._submit(submissions[0], dice.random()))
            for submission in submissions:
                if "business_key" in submission and dice.random() < 0.5:
                    duplicate = submission | {"task_id": f"{submission['task_id']}-again"}
                    self._start(self._submit(duplicate, 1, after=dice.choice((0, 0, 0.05, 1))))
        await asyncio.gather(*self._requests)

    def _start(self, request):
        self._requests.add(task := self._spawn(request))
        task.add_done_callback(self._requests.discard)

    async def _submit(self, submission, roll, after=0):
        await asyncio.sleep(after)
        if not await self._call("POST", "/tasks?wait=1" if 0.1 < roll < 0.2 else "/tasks", submission):
            return
        self._acknowledge(submission)
        if roll < 0.05:
            await asyncio.sleep(roll)
            if task := await self._call("POST", f"/tasks/{submission['task_id']}/cancel", expect=_RACED):
                self._record.counts["cancellations"] += 1
                await self._replay(task)

    async def _submit_batch(self, submissions):
        for _ in range(200):
            if not (answer := await self._call("POST", "/tasks/batch", {"tasks": submissions})):
                return
            answered, submissions = zip(submissions, answer["items"], strict=True), []
            for submission, item in answered:
                if "task_id" in item:
                    self._acknowledge(submission)
                elif item["code"] == "unavailable":
                    submissions.append(submission)
                else:
                    self._record.surprises.append(f"A batch item was refused: {item}")
            if not submissions:
                return
            self._record.counts["requests repeated"] += 1
            await asyncio.sleep(0.3)
        self._record.surprises.append("A batch was never accepted")

    def _acknowledge(self, submission):
        self._record.acknowledged[submission["task_id"]] = submission["payload"]["work"]

    async def operate(self):
        """Works the operator queue, and leaves a tenth of it waiting. Run two, and they race."""
        dice, seen = random.Random(self._seed), set()
        while True:
            await asyncio.sleep(0.5)
            queue = await self._call("GET", "/tasks?status=manual&limit=50")
            fresh = [task for task in (queue or {}).get("items", ()) if (task["task_id"], task["revision"]) not in seen]
            seen.update((task["task_id"], task["revision"]) for task in fresh)
            await asyncio.gather(
                *(self._resolve(task, dice.random()) for task in fresh if task["payload"]["work"] % 10)
            )

    async def _resolve(self, task, roll):
        gives_up = roll < 0.2 and not task["payload"].get("probe")
        if task["reason"] == "needs_approval":
            action = {"action": "deny" if gives_up else "approve"}
        elif gives_up:
            action = {"action": "fail"}
        elif not task["effect_possible"]:
            action = {"action": "retry"}
        elif self._fleet.confirm_not_executed(task):
            action = {"action": "retry", "confirm_not_executed": True}
        else:
            action = {"action": "complete", "result": {"work": task["payload"]["work"]}}
        action["revision"] = task["revision"]
        if task := await self._call("POST", f"/tasks/{task['task_id']}/resolve", action, expect=_RACED):
            self._record.counts["operator actions"] += 1
            if task["status"] == "failed":
                await self._replay(task)

    async def _replay(self, task):
        """Asks the agents only if the task says that it may have had its effect."""
        if task["replay_of"] or (task["effect_possible"] and not self._fleet.confirm_not_executed(task)):
            return
        action = {"action": "replay", "confirm_not_executed": task["effect_possible"]}
        if replay := await self._call("POST", f"/tasks/{task['task_id']}/resolve", action, expect=_RACED):
            self._record.counts["replays"] += 1
            self._acknowledge(replay)


def _submission(work, dice):
    (capability,) = dice.choices(list(SHARES), SHARES.values())
    submission = {"task_id": f"task-{work}", "target_capability": capability, "payload": {"work": work}}
    submission["priority"] = dice.choice((5, 5, 5, 8))
    if dice.random() < 0.04:
        submission["business_key"] = f"order-{work}"
    if (roll := dice.random()) < 0.04:
        submission["run_at" if roll < 0.02 else "deadline"] = datetime.now(UTC) + timedelta(seconds=dice.random() * 2)
    return submission
