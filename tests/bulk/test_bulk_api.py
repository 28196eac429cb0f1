import pytest

from tests.support import wait_for
from tests.support.parking import SILENT, awaiting_approval, park


def run(admin, action, **order):
    started = admin.post("/bulk", json={"action": action, **order})
    assert started.status_code == 202, started.text
    return wait_for(lambda: (job := admin.ok("GET", f"/bulk/{started.json()['id']}"))["status"] == "finished" and job)


def test_a_job_acts_on_its_filter_and_is_audited(api, admin, name):
    task_ids = awaiting_approval(api, admin, 300)
    (other,) = awaiting_approval(api, admin, 1, f"{name}.other")

    job = run(admin, "deny", filter={"capability": name, "reason": "needs_approval"}, note="Not this month")

    assert (job["total"], job["done"], job["skipped"]) == (300, 300, 0)
    failed = api.ok("GET", "/tasks", status="failed", limit=1000)["items"]
    assert {task["task_id"]: task["error"] for task in failed} == dict.fromkeys(task_ids, "Not this month")
    assert api.task(other)["status"] == "manual"
    assert len(admin.ok("GET", "/audit", capability=name, action="operator.deny", limit=1000)["items"]) == 300
    for action, count in (("bulk.started", "total"), ("bulk.finished", "done")):
        details = [entry["detail"] for entry in admin.ok("GET", "/audit", action=action)["items"]]
        assert [detail[count] for detail in details if detail["job"] == job["id"]] == [300]
    assert job in admin.ok("GET", "/bulk")["items"]


def test_what_needs_confirmation_or_is_claimed_is_skipped(stack, api, admin, new_agent, name):
    agent = new_agent()
    unknown, claimed, free = park(api, admin, agent, SILENT), park(api, admin, agent), park(api, admin, agent)
    stack.key(admin=True).ok("POST", f"/tasks/{claimed['task_id']}/resolve", {"action": "claim"})

    job = run(admin, "retry", filter={"capability": name})

    skipped = {code: skip["task_ids"] for code, skip in job["skips"].items()}
    assert skipped == {"confirmation_required": [unknown["task_id"]], "claimed": [claimed["task_id"]]}
    api.wait_status(free, "succeeded")
    assert len(agent.deliveries) == 4


def test_cancel_and_then_replay_once(api, admin, name):
    task_ids = awaiting_approval(api, admin, 3)
    assert run(admin, "cancel", filter={"source": name})["done"] == 3
    assert run(admin, "replay", filter={"source": name})["done"] == 3
    assert run(admin, "replay", filter={"source": name})["skipped"] == 3
    assert sorted(task["replay_of"] for task in api.ok("GET", "/tasks", status="manual")["items"]) == sorted(task_ids)


def test_a_result_reaches_the_listed_tasks_exactly(api, admin):
    chosen, other = awaiting_approval(api, admin, 2)
    admin.post("/bulk", content=f'{{"action": "complete", "task_ids": ["{chosen}"], "result": {{"b":1.10,"a":2}}}}')
    api.wait_status(chosen, "succeeded")
    assert '"result":{"b":1.10,"a":2}' in api.get(f"/tasks/{chosen}").text
    assert api.task(other)["status"] == "manual"


@pytest.mark.parametrize(
    ("order", "named"),
    [
        ({"action": "cancel"}, "`filter` or `task_ids`"),
        ({"action": "cancel", "task_ids": []}, "task_ids"),
        ({"action": "cancel", "filter": {"capabilty": "x"}}, "capabilty"),
        ({"action": "retry", "filter": {"status": "failed"}}, "filter.status"),
        ({"action": "retry", "filter": {}, "confirm_not_executed": True}, "confirm_not_executed"),
        ({"action": "fail", "filter": {}, "agent_id": "x"}, "agent_id"),
    ],
)
def test_a_doubtful_order_is_refused(admin, order, named):
    refusal = admin.post("/bulk", json=order)
    assert refusal.status_code == 422 and named in refusal.json()["detail"]


def test_only_admins_may(api, admin):
    assert api.post("/bulk", json={"action": "cancel", "filter": {}}).status_code == 403
    assert admin.get(f"/bulk/{10**30}").status_code == 404
