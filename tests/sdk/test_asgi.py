import json
import threading
import uuid
from datetime import UTC, datetime, timedelta

import httpx
import pytest
from standardwebhooks import Webhook
from starlette.applications import Starlette
from starlette.routing import Mount

from dispatch.models import Agent as AgentRow
from tests.support import wait_for


@pytest.fixture
def post(name, port):
    """Send the agent a delivery that the reference library signed."""

    def post(*, secret=None, signed_ago=0, starts_in=30, attempt_id=None):
        now, attempt_id = datetime.now(UTC), attempt_id or str(uuid.uuid4())
        ids = {"task_id": name, "attempt_id": attempt_id, "trace_id": name, "source": name}
        start_before = (now + timedelta(seconds=starts_in)).isoformat()
        body = json.dumps({**ids, "target_capability": name, "payload": {}, "start_before": start_before})
        at = now - timedelta(seconds=signed_ago)
        signer = Webhook(secret or AgentRow.objects.get(agent_id=f"{name}-agent").signing_secret)
        headers = {"webhook-id": attempt_id, "webhook-timestamp": str(int(at.timestamp()))}
        headers["webhook-signature"] = signer.sign(attempt_id, at, body)
        return httpx.post(f"http://127.0.0.1:{port}/", content=body, headers=headers, trust_env=False, verify=False)

    return post


def test_it_mounts_in_another_app(make_agent, serve, port, client, name):
    agent = make_agent(url=f"http://127.0.0.1:{port}/agent/")
    agent.tool(name)(lambda: "mounted")
    stop = serve(Starlette(routes=[Mount("/agent", agent)], lifespan=agent.lifespan))
    assert client.reach(name).unwrap() == "mounted"
    stop()
    assert client.discover(name) == []


def test_forged_stale_late_and_replayed_deliveries_do_not_run(make_agent, serve, port, post, name):
    agent, runs = make_agent(url=f"http://127.0.0.1:{port}/"), []
    agent.tool(name)(lambda: runs.append(1))
    serve(agent)
    assert post(secret=b"another secret").status_code == post(signed_ago=600).status_code == 401
    assert post(starts_in=-1).json() == {"error": "The delivery arrived after its start_before.", "retryable": True}
    assert runs == []
    assert [post(attempt_id="same").status_code for _ in range(2)] == [200, 500]
    assert runs == [1]


def test_a_full_agent_refuses_and_a_slow_one_accepts(make_agent, serve, port, post, name):
    agent, release = make_agent(url=f"http://127.0.0.1:{port}/", max_concurrency=1), threading.Event()
    agent.tool(name, timeout_ms=100)(lambda: release.wait(20))
    serve(agent)
    assert [post().status_code for _ in range(2)] == [202, 429]
    release.set()
    wait_for(lambda: post().status_code == 200)
