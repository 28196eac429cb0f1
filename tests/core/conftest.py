import pytest

from tests.support import wait_for


@pytest.fixture
def policy(admin, name):
    """Sets fields of the test's capability (or of `of`). Retries are quick unless a test says otherwise."""

    def put(of=None, **fields):
        return admin.ok("PUT", f"/capabilities/{of or name}", {"backoff_base_ms": 10, **fields})

    return put


@pytest.fixture
def serve(api, name, new_agent):
    """Starts and registers one more agent. Unless given a load, each scores a little below the one before."""
    agents = []

    def start(reply=None, skills=None, **fields):
        agent = new_agent(reply)
        agent.id = f"{name}-{len(agents)}"
        api.register(agent.id, skills or [name], agent.url, **{"load_level": len(agents) / 10, **fields})
        agents.append(agent)
        return agent

    return start


@pytest.fixture
def receipt(api):
    def send(delivery, status, **fields):
        body = {"attempt_id": delivery["attempt_id"], "status": status, **fields}
        return api.post(f"/tasks/{delivery['task_id']}/receipt", json=body)

    return send


@pytest.fixture
def resolve(admin):
    return lambda task, action, **fields: admin.post(
        f"/tasks/{task['task_id']}/resolve", json={"action": action, **fields}
    )


@pytest.fixture
def wait_reason(api):
    return lambda task, reason: wait_for(lambda: (now := api.task(task))["reason"] == reason and now)
