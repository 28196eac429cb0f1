"""Limits and fairness, over two workers."""

from datetime import UTC, datetime, timedelta

from tests.core.checks import standing
from tests.support import Reply, wait_for


def flood(api, capability, count, **fields):
    return api.ok(
        "POST", "/tasks/batch", {"tasks": [{"target_capability": capability, "payload": {}, **fields}] * count}
    )


def in_seconds(seconds):
    return (datetime.now(UTC) + timedelta(seconds=seconds)).isoformat()


def test_three_agents_with_five_slots_share_the_work_and_never_see_a_sixth(api, name, serve):
    agents = [serve(Reply(delay=0.03), max_concurrency=5, load_level=0) for _ in range(3)]
    flood(api, name, 300)
    wait_for(lambda: sum(len(agent.deliveries) for agent in agents) == 300)
    assert [agent.peak for agent in agents] == [5, 5, 5]
    assert min(len(agent.deliveries) for agent in agents) > 60


def test_a_capability_has_its_own_concurrency(api, name, policy, serve, wait_reason):
    policy(max_concurrency=3)
    agent = serve(Reply(hang=True))
    last = flood(api, name, 10)["items"][-1]
    wait_reason(last, "concurrency_limit")
    wait_for(lambda: agent.in_flight == 3)
    agent.release()
    wait_for(lambda: len(agent.deliveries) == 10)
    assert agent.peak == 3


def test_a_rate_limit_spaces_attempts(api, name, policy, serve):
    policy(rate_limit={"qps": 20, "burst": 5})
    serve()
    tasks = [api.wait_status(task, "succeeded") for task in flood(api, name, 25)["items"]]
    starts = sorted(datetime.fromisoformat(task["attempts"][0]["started_at"]) for task in tasks)
    assert all((start - starts[0]).total_seconds() >= (count - 5) / 20 - 0.01 for count, start in enumerate(starts, 1))


def test_priority_then_principals_in_turn_then_age(api, stack, name, policy, serve):
    policy(paused=True)
    agent, modest = serve(max_concurrency=1), stack.key(call=[name])
    flooded = [task["task_id"] for task in flood(api, name, 40)["items"]]
    few = [task["task_id"] for task in flood(modest, name, 3)["items"]]
    urgent = api.submit(name, priority=9)["task_id"]

    policy(paused=False)

    wait_for(lambda: len(agent.deliveries) == 44)
    assert agent.task_ids[0] == urgent
    assert set(few) <= set(agent.task_ids[:12])
    assert [task_id for task_id in agent.task_ids if task_id in flooded] == flooded


def test_a_paused_capability_and_a_hanging_agent_hold_nobody_up(api, name, policy, serve):
    policy(f"{name}.paused", paused=True)
    paused, hanging = serve(skills=[f"{name}.paused"]), serve(Reply(hang=True), skills=[f"{name}.hangs"])
    serve()
    flood(api, f"{name}.paused", 600, priority=9)
    flood(api, f"{name}.hangs", 600, priority=9)
    wait_for(lambda: hanging.in_flight == 64)

    assert api.run(name, priority=0)["status"] == "succeeded"
    assert (paused.deliveries, hanging.in_flight) == ([], 64)
    policy(f"{name}.hangs", paused=True)


def test_run_at_and_deadline(api, name, serve, wait_reason):
    agent = serve()
    later = api.submit(name, run_at=in_seconds(1))
    assert standing(later) == ("pending", "scheduled")
    assert standing(api.run(name, deadline=in_seconds(-1))) == ("failed", "deadline_exceeded")
    done = api.wait_status(later, "succeeded")
    assert datetime.fromisoformat(done["attempts"][0]["started_at"]) >= datetime.fromisoformat(later["run_at"])
    assert agent.task_ids == [later["task_id"]]


def test_a_deadline_passes_while_the_task_waits(api, name, policy):
    policy(paused=True)
    assert standing(api.run(name, deadline=in_seconds(0.3))) == ("failed", "deadline_exceeded")


def test_a_busy_agent_is_not_nobody(api, name, policy, serve):
    policy(no_agent_timeout_ms=100)
    serve(Reply(delay=0.7), max_concurrency=1)
    api.submit(name)
    assert api.run(name)["status"] == "succeeded"
