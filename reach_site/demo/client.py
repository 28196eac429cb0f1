import asyncio
import uuid
from dataclasses import dataclass
from typing import Any

import aiohttp

Json = dict[str, Any]


class Refused(Exception):
    def __init__(self, status: int, problem: str) -> None:
        super().__init__(f"{status} {problem}")
        self.status = status


@dataclass
class Client:
    session: aiohttp.ClientSession
    url: str
    key: str

    async def call(self, method: str, path: str, body: Json | None = None) -> Json:
        """Repeat until the service answers. Every call that the demo makes is safe to repeat."""
        headers = {"Authorization": f"Bearer {self.key}"}
        while True:
            try:
                async with self.session.request(
                    method, f"{self.url}/api/v1{path}", json=body, headers=headers
                ) as reply:
                    if reply.ok:
                        return await reply.json(content_type=None) or {}
                    if reply.status not in (429, 503):
                        raise Refused(reply.status, await reply.text())
            except (aiohttp.ClientError, TimeoutError):
                pass
            await asyncio.sleep(1)

    async def submit(self, capability: str, payload: Json, **fields: Any) -> Json:
        task = {"task_id": str(uuid.uuid4()), "target_capability": capability, "payload": payload, **fields}
        return await self.call("POST", "/tasks", task)
