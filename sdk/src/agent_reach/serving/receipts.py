"""Outcomes on their way to the service. One that does not get through at once is kept on disk until it does."""

import asyncio
import contextlib
import hashlib
import os
import tempfile
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Raw, Struct

from agent_reach import blobs, values
from agent_reach.connection import Connection, log, pauses, segment
from agent_reach.errors import ApiError, Conflict, NotAllowed, ReachError, TooLarge

NULL = Raw(b"null")


class Receipt(Struct, omit_defaults=True):
    attempt_id: str
    status: Literal["succeeded", "failed", "unknown", "running"]
    result: Raw = NULL
    error: str | None = None
    retryable: bool = False
    timeout_ms: int | None = None


def receipt_path(task_id: str) -> str:
    return f"/tasks/{segment(task_id)}/receipt"


class Outbox:
    def __init__(self, connection: Connection, agent_id: str, state_dir: str | Path | None) -> None:
        self._connection = Connection(connection.endpoint, connection.api_key, retry_for=0.2)
        state_home = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
        self._folder = Path(state_dir or Path(state_home, "agent-reach"), _digest(f"{connection.endpoint} {agent_id}"))
        self.closing = False

    def left_over(self) -> list[tuple[str, Receipt]]:
        """What an earlier process could not report."""
        found = []
        for file in self._folder.glob("*.json"):
            with contextlib.suppress(OSError, msgspec.DecodeError):  # A replica may have just sent it.
                found.append(msgspec.json.decode(file.read_bytes(), type=tuple[str, Receipt]))
        return found

    async def send(self, task_id: str, receipt: Receipt, *, saved: bool = False) -> None:
        for tries, pause in enumerate(pauses()):
            try:
                await self._post(task_id, receipt)
                break
            except ReachError as error:
                if _is_final_answer(error):
                    if not isinstance(error, Conflict):
                        log.error("The service refused the outcome of task %s: %s", task_id, error)
                    break
                if tries == 0:
                    log.warning("The outcome of task %s waits to be reported: %s", task_id, error)
                    saved = saved or await asyncio.to_thread(self._save, task_id, receipt)
                if self.closing and saved:
                    return
            await asyncio.sleep(pause)
        if saved:
            self._file(receipt).unlink(missing_ok=True)

    async def _post(self, task_id: str, receipt: Receipt) -> None:
        if len(receipt.result) > blobs.MAX_BODY_BYTES:
            receipt = msgspec.structs.replace(receipt, result=await self._by_reference(bytes(receipt.result)))
        await self._connection.request("POST", receipt_path(task_id), values.encode(receipt))

    async def _by_reference(self, result: bytes) -> Raw:
        try:
            return await blobs.whole(self._connection, result, 0)
        except (TooLarge, NotAllowed) as error:
            log.error("A result of %d bytes cannot be kept: %s", len(result), error)
            # Any result over the limit is recorded as a success with the reason `result_not_kept`.
            return Raw(b'"%b"' % (b"." * blobs.MAX_BODY_BYTES))

    def _save(self, task_id: str, receipt: Receipt) -> bool:
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=self._folder, delete=False) as file:
                file.write(values.encode((task_id, receipt)))
                file.flush()
                os.fsync(file.fileno())
            os.replace(file.name, self._file(receipt))
        except OSError as error:
            log.warning("The outcome of task %s is held in memory only; set state_dir= (%s).", task_id, error)
            return False
        return True

    def _file(self, receipt: Receipt) -> Path:
        return self._folder / f"{_digest(receipt.attempt_id)}.json"


def _is_final_answer(error: ReachError) -> bool:
    """A revoked key can be replaced, and a proxy's error page says nothing about the receipt."""
    return isinstance(error, ApiError) and error.status not in (401, 429) and error.code != "unexpected_reply"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]
