"""Ways to get tasks into the operator queue."""

from tests.support.agent import Reply

BUSY = Reply({"error": "The order system is busy.", "retryable": True}, status=500)
SILENT = Reply(reset=True)


def park(api, admin, agent, reply=BUSY, payload=None, capability=None, policy=None, **fields):
    """One task whose only attempt gets `reply`: BUSY exhausts it, and SILENT leaves its outcome unknown."""
    capability = capability or api.name
    api.register(f"{capability}-agent", [capability], agent.url)
    admin.ok("PUT", f"/capabilities/{capability}", {"max_attempts": 1, **(policy or {})})
    agent.script(reply)
    task = api.run(capability, payload, **fields)
    assert task["status"] == "manual", task
    return task


def submit_many(api, capability, count, **fields):
    task_ids = []
    for start in range(0, count, 1000):
        numbers = range(start, min(start + 1000, count))
        batch = [{"target_capability": capability, "payload": {"n": n}, **fields} for n in numbers]
        task_ids += [task["task_id"] for task in api.ok("POST", "/tasks/batch", {"tasks": batch})["items"]]
    return task_ids


def awaiting_approval(api, admin, count, capability=None):
    capability = capability or api.name
    admin.ok("PUT", f"/capabilities/{capability}", {"requires_approval": True})
    return submit_many(api, capability, count)
