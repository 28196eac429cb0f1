import ssl

import httpx

from tests.support.waiting import wait_for

# Loading the system's certificates for each client would take longer than most tests.
NO_CERTIFICATES = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


class Client(httpx.Client):
    """An httpx client under /api/v1 with one principal's key. The added methods expect success and return JSON."""

    def __init__(self, url, key, name=None):
        super().__init__(
            base_url=f"{url}/api/v1",
            headers={"Authorization": f"Bearer {key}"},
            timeout=60,
            verify=NO_CERTIFICATES,
            trust_env=False,
        )
        self.key = key
        self.name = name

    def ok(self, method, path, json=None, **params):
        response = self.request(method, path, json=json, params=params or None)
        assert response.is_success, f"{method} {path}: {response.status_code} {response.text}"
        return response.json() if response.content else None

    def register(self, agent_id, skills, endpoint=None, **fields):
        """Register an agent that stays healthy for the whole test unless given a heartbeat_interval."""
        body = {"agent_id": agent_id, "skills": skills, "heartbeat_interval": 300, **fields}
        return self.ok("POST", "/agents", {**body, "endpoint": endpoint} if endpoint else body)

    def submit(self, capability, payload=None, wait=None, **fields):
        body = {"target_capability": capability, "payload": payload or {}, **fields}
        return self.ok("POST", "/tasks", body, **({"wait": wait} if wait else {}))

    def run(self, capability, payload=None, **fields):
        """Submit, and wait until the task is final or with an operator."""
        return self.submit(capability, payload, wait=20, **fields)

    def task(self, task):
        return self.ok("GET", f"/tasks/{task['task_id'] if isinstance(task, dict) else task}")

    def wait_status(self, task, *statuses, timeout=20):
        def reached():
            current = self.task(task)
            assert current["status"] in statuses, current
            return current

        return wait_for(reached, timeout, f"status {' or '.join(statuses)}")
