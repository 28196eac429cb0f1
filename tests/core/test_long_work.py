"""202s, receipts and pull agents."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.core.checks import outcomes, refusal, standing
from tests.support import Reply, wait_for


@pytest.fixture
def accepted(api, name, serve, wait_reason):
    def submit():
        agent = serve(Reply(status=202))
        wait_reason(api.submit(name), "awaiting_receipt")
        return agent.deliveries[0].json

    return submit


def test_a_receipt_settles_and_may_be_repeated(api, stack, accepted, receipt):
    delivery = accepted()
    path, body = f"/tasks/{delivery['task_id']}/receipt", {"attempt_id": delivery["attempt_id"], "status": "failed"}
    assert refusal(stack.key(serve=["*"]).post(path, json=body)) == (404, "not_found")
    assert refusal(api.post(path, json=body | {"attempt_id": "other"})) == (409, "stale_attempt")
    assert receipt(delivery, "running").json()["cancelled"] is False

    assert [receipt(delivery, "succeeded", result=[1]).status_code for _ in range(2)] == [200, 200]

    assert refusal(receipt(delivery, "failed")) == (409, "already_final")
    task = api.task(delivery)
    assert (task["status"], task["result"], outcomes(task)) == ("succeeded", [1], ["succeeded"])


def test_a_receipt_keeps_nan_as_text(api, accepted):
    delivery = accepted()
    body = f'{{"attempt_id": "{delivery["attempt_id"]}", "status": "succeeded", "result": [NaN,1.10]}}'
    api.post(f"/tasks/{delivery['task_id']}/receipt", content=body)
    assert '"result":["NaN",1.10]' in api.get(f"/tasks/{delivery['task_id']}").text


def test_a_receipt_may_overtake_its_202(api, name, serve, receipt):
    serve(lambda delivery: receipt(delivery, "succeeded", result="early") and Reply(status=202))
    task = api.run(name)
    wait_for(lambda: api.ok("GET", f"/agents/{task['agent_id']}")["in_flight"] == 0)
    assert (api.task(task)["result"], outcomes(api.task(task))) == ("early", ["succeeded"])


def test_silence_is_unknown_and_only_a_late_success_settles_it(api, accepted, receipt):
    delivery = accepted()
    receipt(delivery, "running", timeout_ms=1)
    assert api.wait_status(delivery, "manual")["reason"] == "outcome_unknown"
    assert receipt(delivery, "failed", error="no").json()["status"] == "manual"
    assert [receipt(delivery, "succeeded", result=1).json()["status"] for _ in range(2)] == ["succeeded"] * 2
    assert api.task(delivery)["result"] == 1


def test_running_tells_of_a_cancellation(api, accepted, receipt):
    delivery = accepted()
    assert api.ok("POST", f"/tasks/{delivery['task_id']}/cancel")["effect_possible"] is True
    assert receipt(delivery, "running").json()["cancelled"] is True
    assert refusal(receipt(delivery, "succeeded", result=1)) == (409, "already_final")
    assert api.task(delivery)["attempts"][0]["evidence"]["result"] == 1


def test_a_pull_agent_claims_and_a_claim_can_be_repeated(api, name, receipt):
    api.register(name, [name])
    assert api.ok("GET", "/discover", capability=name)["items"] == []
    task = api.submit(name, {"n": 1})

    first = api.ok("POST", f"/agents/{name}/claim", wait=10, claim_id="c1")["items"]

    assert [(delivery["task_id"], delivery["payload"]) for delivery in first] == [(task["task_id"], {"n": 1})]
    assert api.ok("POST", f"/agents/{name}/claim", claim_id="c1")["items"] == first
    assert api.ok("POST", f"/agents/{name}/claim", claim_id="c2")["items"] == []
    receipt(first[0], "failed", error="no")
    assert standing(api.task(task)) == ("failed", "rejected")


def test_replicas_never_collect_the_same_task(api, name, receipt):
    api.register(name, [name], max_concurrency=8)
    api.ok("POST", "/tasks/batch", {"tasks": [{"target_capability": name, "payload": {}}] * 60})
    seen = []

    def work(_):
        for _ in range(100):
            if len(seen) >= 60:
                return
            for delivery in api.ok("POST", f"/agents/{name}/claim", wait=0.3, max=3)["items"]:
                seen.append(delivery["task_id"])
                receipt(delivery, "succeeded")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert len(seen) == len(set(seen)) == 60


def test_an_offer_that_is_not_collected_goes_to_another_agent(api, name, serve):
    api.register(name, [name])
    other = serve(load_level=0.9)
    api.ok("POST", f"/agents/{name}/claim")
    task = api.run(name)
    assert (outcomes(task), task["agent_id"], task["effect_possible"]) == (["refused", "succeeded"], other.id, False)
