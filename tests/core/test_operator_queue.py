"""What people, and the queue itself, do with parked tasks."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.core.checks import outcomes, refusal, standing
from tests.support import Reply


@pytest.fixture
def parked(api, name, policy):
    policy(no_agent_timeout_ms=0)
    task = api.run(name, {"n": 1})
    assert standing(task) == ("manual", "no_agent")
    return task


def test_with_every_agent_gone_a_task_parks_and_resumes_when_one_returns(api, name, policy, serve):
    policy(no_agent_timeout_ms=200)
    api.delete(f"/agents/{serve().id}")
    task = api.run(name)
    assert standing(task) == ("manual", "no_agent")
    back = serve()
    assert api.wait_status(task, "succeeded")["agent_id"] == back.id


def test_an_unreachable_agent_is_nobody_until_its_port_opens(api, name, policy, serve):
    policy(no_agent_timeout_ms=300)
    agent = serve()
    agent.stop()
    tasks = [api.run(name) for _ in range(2)]
    assert [standing(task) for task in tasks] == [("manual", "no_agent")] * 2
    agent.start()
    assert [outcomes(api.wait_status(task, "succeeded"))[-1] for task in tasks] == ["succeeded"] * 2


def test_a_claimed_task_waits_for_its_operator(api, stack, name, parked, resolve, serve):
    unclaimed = api.run(name)
    assert resolve(parked, "claim").json()["claimed_by"]
    serve()
    api.wait_status(unclaimed, "succeeded")
    assert api.task(parked)["status"] == "manual"
    other = stack.key(admin=True).post(f"/tasks/{parked['task_id']}/resolve", json={"action": "fail"})
    assert refusal(other) == (409, "claimed")
    resolve(parked, "release")
    api.wait_status(parked, "succeeded")


def test_two_operators_cannot_both_resolve(api, parked, resolve):
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda number: resolve(parked, "complete", result={"by": number}), range(8)))
    assert sorted(reply.status_code for reply in replies) == [200] + [409] * 7
    winner = next(reply.json() for reply in replies if reply.is_success)
    assert (api.task(parked)["result"], winner["agent_id"]) == (winner["result"], "manual_operator")


def test_a_retry_may_change_the_payload_capability_and_agent(api, name, parked, policy, resolve, serve):
    other = f"{name}.other"
    serve(skills=[other])
    chosen = serve(skills=[other])
    policy(other, input_schema={"required": ["m"]})
    assert refusal(resolve(parked, "retry", target_capability=other)) == (422, "payload_invalid")
    assert refusal(resolve(parked, "retry", target_capability="not-callable")) == (403, "not_allowed")

    resolve(parked, "retry", target_capability=other, payload={"m": 2}, agent_id=chosen.id)

    done = api.wait_status(parked, "succeeded")
    assert (done["agent_id"], done["result"], done["payload"]) == (chosen.id, {"echo": {"m": 2}}, {"m": 2})


def test_an_unknown_outcome_needs_confirmation_and_is_held(api, name, policy, resolve, serve):
    policy(timeout_ms=2000)
    agent = serve().script(Reply(status=500))
    task = api.run(name)
    assert refusal(resolve(task, "retry")) == (409, "confirmation_required")

    held = resolve(task, "retry", confirm_not_executed=True).json()

    assert (held["reason"], held["due_at"]) == ("held", agent.deliveries[0]["start_before"])
    assert outcomes(api.wait_status(task, "succeeded")) == ["unknown", "succeeded"]


def test_a_failed_task_is_replayed_once(api, name, resolve, serve):
    serve().script(Reply(status=400))
    failed = api.run(name, {"n": 1}, context={"c": 1}, business_key="k")
    replay = resolve(failed, "replay").json()
    assert (replay["replay_of"], replay["trace_id"]) == (failed["task_id"], failed["trace_id"])
    assert api.wait_status(replay, "succeeded")["context"] == {"c": 1}
    assert refusal(resolve(failed, "replay")) == (409, "wrong_state")
    assert api.task(failed)["status"] == "failed"


def test_a_replay_does_not_repeat_what_the_producer_has_sent_again(api, name, resolve, serve):
    agent = serve().script(Reply(status=400))
    failed, again = api.run(name, business_key="k"), api.run(name, business_key="k")
    assert resolve(failed, "replay").json()["task_id"] == again["task_id"]
    assert len(agent.deliveries) == 2


def test_approval(api, name, policy, resolve, serve):
    policy(requires_approval=True)
    agent = serve()
    approved, denied = api.submit(name), api.submit(name)
    assert standing(approved) == ("manual", "needs_approval")
    assert refusal(resolve(approved, "retry")) == (409, "wrong_state")
    assert standing(resolve(denied, "deny", note="Too much").json()) == ("failed", "denied")
    resolve(approved, "approve")
    api.wait_status(approved, "succeeded")
    assert agent.task_ids == [approved["task_id"]]


def test_a_fallback_asks_for_its_own_approval(api, name, policy, resolve, serve):
    serve(skills=[f"{name}.costly"])
    policy(f"{name}.costly", requires_approval=True)
    policy(no_agent_timeout_ms=0, fallback=[f"{name}.costly"])
    task = api.run(name)
    assert standing(task) == ("manual", "needs_approval")
    resolve(task, "approve")
    assert api.wait_status(task, "succeeded")["capability"] == f"{name}.costly"
