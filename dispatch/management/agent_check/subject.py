"""The agent under test."""

import asyncio
import re
import subprocess
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import aiohttp
from django.core.management.base import CommandError

from dispatch.rules import documents, outcomes
from dispatch.rules.outcomes import Outcome
from dispatch.rules.tracing import traceparent
from dispatch.transports import client
from dispatch.transports.http import signature_headers

TASK_ID = re.compile(r"check-[0-9a-f-]{36}")


@dataclass
class Subject:
    url: str
    secret: str
    capability: str
    version: str | None
    payload: dict[str, Any]
    timeout: float
    count_command: str | None = None
    restart_command: str | None = None
    settle_seconds: float = 0
    answers_later: bool = False

    async def send(
        self, task_id: str | None = None, *, secret: str | None = None, signed_ago: float = 0, **fields: Any
    ) -> Outcome:
        """One delivery, through the same address guard as real ones. An empty `secret` leaves it unsigned."""
        now, task_id, attempt_id = datetime.now(UTC), task_id or new_task_id(), str(uuid.uuid4())
        body = documents.encode(self._envelope(task_id, attempt_id, now) | fields)
        headers = {"Content-Type": "application/json", "Idempotency-Key": task_id}
        headers["traceparent"] = traceparent(task_id, attempt_id)
        if secret != "":
            headers |= signature_headers(secret or self.secret, attempt_id, now - timedelta(seconds=signed_ago), body)
        try:
            async with (
                asyncio.timeout(self.timeout),
                client.session().post(self.url, data=body, headers=headers, allow_redirects=False) as response,
            ):
                text = await client.read_text(response.content, response.headers)
        except aiohttp.ClientConnectorError as error:
            return Outcome("refused", error=str(error), cause="unreachable")
        except (aiohttp.ClientError, TimeoutError) as error:
            return Outcome("unknown", error=str(error) or f"no answer within {self.timeout:g} s")
        self.answers_later |= response.status == 202
        return outcomes.classify(response.status, text, response.headers.get("Retry-After"), now)

    async def effects(self) -> int | None:
        """How many effects there have been so far, if the user has given a way to count them."""
        if self.count_command is None:
            return None
        if self.answers_later:
            await asyncio.sleep(self.settle_seconds)
        printed = await _shell("--count", self.count_command, subprocess.PIPE)
        try:
            return int(printed)
        except ValueError:
            raise CommandError(f"The --count command must print one whole number, not {printed[:80]!r}.") from None

    async def restart(self) -> None:
        assert self.restart_command
        # A server that the command leaves running would hold a pipe open for ever.
        await _shell("--restart", self.restart_command, subprocess.DEVNULL)
        await client.close()
        give_up_at = asyncio.get_running_loop().time() + self.timeout
        while not await client.is_reachable(self.url) and asyncio.get_running_loop().time() < give_up_at:
            await asyncio.sleep(0.1)

    def _envelope(self, task_id: str, attempt_id: str, now: datetime) -> dict[str, Any]:
        return {
            "task_id": task_id,
            "attempt_id": attempt_id,
            "source": "check-agent",
            "tenant": None,
            "target_capability": self.capability,
            "version": self.version,
            "payload": self.payload,
            "context": None,
            "metadata": None,
            "trace_id": task_id,
            "retry_count": 0,
            "depth": 0,
            "path": [],
            "created_at": now,
            "deadline": None,
            "start_before": now + timedelta(seconds=30),
        }


def new_task_id() -> str:
    return f"check-{uuid.uuid4()}"


async def _shell(option: str, command: str, output: int) -> str:
    ran = await asyncio.to_thread(subprocess.run, command, shell=True, stdout=output, text=True, errors="replace")
    if ran.returncode:
        raise CommandError(f"The {option} command exited with status {ran.returncode}.")
    return ran.stdout or ""
