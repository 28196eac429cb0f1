"""Calls the API as a careful client behind a load balancer does: again, elsewhere, after a 5xx or no answer."""

import asyncio
import itertools
import time

import aiohttp
import msgspec

from tests.faults.record import Sighting

PATIENCE_SECONDS = 90
_ANSWER_WITHIN = aiohttp.ClientTimeout(total=4)
_SHUN_SECONDS = 2


class Caller:
    def __init__(self, session, urls, key, record):
        self._session, self._record = session, record
        self._headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
        self._shunned_until = dict.fromkeys(urls, 0)
        self._turns = itertools.cycle(urls)

    async def __call__(self, method, path, body=None, expect=(200, 201)):
        """The answer's JSON if it is a success, else None. Every task that it shows is recorded."""
        give_up_at, data = time.time() + PATIENCE_SECONDS, None if body is None else msgspec.json.encode(body)
        while (asked_at := time.time()) < give_up_at:
            url = self._pick_web()
            try:
                async with self._session.request(
                    method, f"{url}/api/v1{path}", data=data, headers=self._headers, timeout=_ANSWER_WITHIN
                ) as response:
                    status, text = response.status, await response.read()
            except (aiohttp.ClientError, TimeoutError):
                status = 503
            if status == 503:
                self._record.counts["requests repeated"] += 1
                self._shunned_until[url] = time.time() + _SHUN_SECONDS
                await asyncio.sleep(0.2)
                continue
            if status not in expect:
                self._record.surprises.append(f"{method} {path} answered {status}: {text[:300]}")
            return self._noted(msgspec.json.decode(text), asked_at) if status < 300 else None
        self._record.surprises.append(f"{method} {path} had no answer for {PATIENCE_SECONDS} s")
        return None

    def _pick_web(self):
        url = next(self._turns)
        return url if self._shunned_until[url] < time.time() else min(self._shunned_until, key=self._shunned_until.get)

    def _noted(self, answer, asked_at):
        now = time.time()
        for task in answer.get("items", [answer]):
            if "attempts" in task:
                self._record.sightings.append(Sighting(task["task_id"], task["status"], task["result"], asked_at, now))
        return answer
