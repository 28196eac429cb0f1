"""Postgres, Redis and the web process go away."""

import time

import redis

from dispatch.models import TaskState
from tests.core.checks import outcomes
from tests.faults.cluster import crash, forget_connections, is_listed_by_rq
from tests.support import Reply, wait_for
from tests.support.stack import is_healthy

HEARTBEAT_SECONDS = 2


def test_a_crash_of_postgres_costs_no_result_and_marks_nobody_dead(new_stack, new_agent):
    stack, agent = new_stack(own_postgres=True), new_agent(Reply("done", hang=True))
    api = stack.key(call="*", serve="*")
    api.register("agent", ["write"], agent.url)
    tasks = [api.submit("write") for _ in range(20)]
    wait_for(lambda: agent.in_flight == 20)
    api.register("beating", ["other"], agent.url, heartbeat_interval=HEARTBEAT_SECONDS)

    crash(stack.postgres)
    would_be_dead_at = time.monotonic() + 3 * HEARTBEAT_SECONDS
    agent.release()
    refused = api.post("/tasks", json={"target_capability": "write", "payload": {}})
    assert (refused.status_code, "Retry-After" in refused.headers) == (503, True)
    assert "Postgres is unavailable to requests" in stack.webs[0].output()
    wait_for(lambda: not is_healthy(stack.url) and time.monotonic() > would_be_dead_at)
    stack.postgres.start()
    forget_connections()

    health = wait_for(lambda: api.get("/agents/beating").json().get("health"))
    assert health != "dead"
    assert [outcomes(api.wait_status(task, "succeeded")) for task in tasks] == [["succeeded"]] * 20
    assert len(agent.deliveries) == 20
    assert api.run("write")["result"] == "done"


def test_work_goes_on_without_redis_and_without_a_web(new_stack, new_agent):
    stack, agent = new_stack(), new_agent()
    api, (web,), (worker,) = stack.key(call="*", serve="*", admin=True), stack.webs, stack.workers
    api.register("agent", ["write"], agent.url)
    wait_for(lambda: is_listed_by_rq(worker))

    with redis.Redis.from_url(stack.redis_url) as client:
        client.flushall()
        assert client.client_kill_filter(_type="pubsub")
    assert api.run("write")["status"] == "succeeded"
    wait_for(lambda: is_listed_by_rq(worker))

    stack.valkey.kill()
    assert api.run("write")["status"] == "succeeded"

    # Both must also be able to start without Redis.
    worker.stop()
    api.register("puller", ["pulled"])
    api.ok("PUT", "/capabilities/pulled", {"no_agent_timeout_ms": 2100, "on_exhausted": "fail"})
    task, pulled = api.submit("write"), api.submit("pulled")
    api.register("beating", ["other"], agent.url, heartbeat_interval=HEARTBEAT_SECONDS)
    would_be_dead_at = time.monotonic() + 3 * HEARTBEAT_SECONDS
    web.kill()
    worker.start()
    wait_for(lambda: task["task_id"] in agent.task_ids and time.monotonic() > would_be_dead_at, 60)
    assert TaskState.objects.get(task__task_id=pulled["task_id"]).status == "pending"
    web.start()
    wait_for(lambda: is_healthy(stack.url), 60)
    assert api.ok("GET", "/agents/beating")["health"] != "dead"
    assert outcomes(api.wait_status(task, "succeeded")) == ["succeeded"]

    stack.valkey.start()
    wait_for(lambda: is_listed_by_rq(worker))
    assert api.run("write")["status"] == "succeeded"
    assert len(agent.deliveries) == 4
