"""A task reaches the best agent and its result comes back."""

import json

from standardwebhooks import Webhook

from tests.support import Reply, wait_for


def test_an_agent_registers_is_discovered_and_serves(api, name, new_agent):
    agent = new_agent()
    registered = api.post("/agents", json={"agent_id": name, "skills": [name], "endpoint": agent.url})
    assert registered.status_code == 201
    (found,) = api.ok("GET", "/discover", capability=name)["items"]
    assert (found["agent_id"], found["score"]) == (name, 90)
    assert "endpoint" not in found

    task = api.run(name, {"text": "你好"})

    assert (task["status"], task["result"], task["agent_id"]) == ("succeeded", {"echo": {"text": "你好"}}, name)
    (attempt,) = task["attempts"]
    assert (attempt["outcome"], attempt["agent_status"]) == ("succeeded", 200)
    assert attempt["candidates"][0]["score"] == 90


def test_a_delivery_is_signed_with_a_secret_that_outlives_registration(api, name, new_agent):
    agent = new_agent()
    secret = api.register(name, [name], agent.url)["signing_secret"]
    api.delete(f"/agents/{name}")
    assert api.register(name, [name], agent.url)["signing_secret"] == secret

    task = api.run(name, {})

    (delivery,) = agent.deliveries
    headers = {key.lower(): value for key, value in delivery.headers.items()}
    assert Webhook(secret).verify(delivery.raw, headers)["task_id"] == task["task_id"]
    assert headers["idempotency-key"] == task["task_id"]
    assert headers["traceparent"].split("-")[1] == task["trace_id"]


def test_a_high_load_moves_traffic(api, name, new_agent):
    first, second = new_agent(), new_agent()
    api.register(f"{name}-1", [name], first.url, load_level=0.1)
    api.register(f"{name}-2", [name], second.url, load_level=0.5)
    assert api.run(name, {})["agent_id"] == f"{name}-1"

    api.ok("POST", f"/agents/{name}-1/heartbeat", {"load_level": 0.95})

    wait_for(lambda: api.run(name, {})["agent_id"] == f"{name}-2")


def test_payload_context_and_result_arrive_as_sent(api, name, new_agent):
    exact = '{"z": 123456789012345678901234567890, "a": 0.10000000000000000001, "nul": "\\u0000", "摘要": [1e999]}'
    agent = new_agent(lambda delivery: Reply(exact.encode()))
    api.register(name, [name], agent.url)

    body = f'\ufeff{{"target_capability": {json.dumps(name)}, "payload": {exact}, "context": {exact}}}'
    reply = api.post("/tasks?wait=20", content=body.encode())

    assert agent.deliveries[0].raw.decode().count(exact) == 2
    assert f'"result":{exact}' in reply.text
