"""The things that a row of the access table names as `<thing>`, each made when it is first asked for."""

import json
import re
import secrets
from functools import cached_property

from dispatch.rules import tool_names
from tests.support import wait_for


class Scene:
    get_task, cancel_task = tool_names.GET_TASK, tool_names.CANCEL_TASK

    def __init__(self, clients, accepting, sink):
        self._caller, self._server, self._admin = (clients[key] for key in ("caller", "server", "admin"))
        self._accepting, self._sink = accepting, sink
        self.new, self.private, self.url = f"new{secrets.token_hex(6)}", f"private{secrets.token_hex(6)}", sink.url
        self.capability = "work"  # it needs approval, so its tasks stay as they are

    def fill(self, template):
        return json.loads(re.sub(r"<(\w+)>", lambda name: str(getattr(self, name[1])), json.dumps(template)))

    @cached_property
    def task(self):
        return self._caller.submit(self.capability, {"note": self.private}, trace_id=self.new)["task_id"]

    @cached_property
    def trace(self):
        return self._caller.task(self.task)["trace_id"]

    @cached_property
    def blob(self):
        return self._caller.post("/blobs", content=self.private).json()["blob_id"]

    @cached_property
    def sent(self):
        """A task that the server's agent has accepted."""
        self._server.register("accepting", ["work.long"], self._accepting.url)
        task = self._caller.submit("work.long", {"blob": self.blob})
        wait_for(lambda: self._caller.task(task)["reason"] == "awaiting_receipt")
        return task["task_id"]

    @cached_property
    def sent_blob(self):
        return self._caller.task(self.sent)["payload"]["blob"]

    @cached_property
    def attempt(self):
        return self._caller.task(self.sent)["attempts"][0]["attempt_id"]

    @cached_property
    def agent(self):
        return self._server.register(f"agent-{self.new}", [self.capability], tags=[self.private])["agent_id"]

    @cached_property
    def skill(self):
        return self._server.ok("GET", f"/agents/{self.agent}")["skills"][0]

    @cached_property
    def described(self):
        return self._admin.ok("PUT", f"/capabilities/work-{self.new}", {"description": self.private})["name"]

    @cached_property
    def before_described(self):
        return self.described[:-1]

    @cached_property
    def job(self):
        return self._admin.ok("POST", "/bulk", {"action": "claim", "task_ids": [self.task]})["id"]

    @cached_property
    def channel(self):
        return self._admin.ok("PUT", f"/channels/{self.new}", {"url": f"json://127.0.0.1:{self._sink.port}/"})["name"]

    @cached_property
    def principal(self):
        return self._admin.ok("PUT", f"/principals/{self.new}", {})["name"]

    @cached_property
    def key(self):
        return self._admin.ok("POST", f"/principals/{self.principal}/keys")["id"]

    @cached_property
    def user(self):
        return self._admin.ok("PUT", f"/users/{self.new}", {"role": "viewer"})["name"]
