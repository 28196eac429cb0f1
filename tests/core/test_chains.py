"""Parents, traces and blobs."""

from tests.core.checks import refusal
from tests.support import Reply, wait_for


def child(api, name, parent):
    return api.post("/tasks", json={"target_capability": name, "payload": {}, "parent_task_id": parent["task_id"]})


def test_a_child_inherits_the_trace_and_the_tenant(api, stack, name, serve):
    agent = serve()
    trace = "4bf92f3577b34da6a3ce929d0e0e4736"
    caller = stack.key(call=[name], tenant="acme")
    caller.headers["traceparent"] = f"00-{trace}-00f067aa0ba902b7-01"
    parent = caller.run(name)

    made = child(api, name, parent).json()

    assert (made["trace_id"], made["tenant"], made["depth"], made["path"]) == (trace, "acme", 1, [agent.id])
    assert refusal(child(stack.key(call=["*"]), name, parent)) == (404, "not_found")


def test_chains_have_a_depth_and_a_budget(new_stack, name):
    api = new_stack(workers=0).key(admin=True)
    api.ok("PUT", f"/capabilities/{name}", {})
    api.ok("PUT", "/routing", {"max_depth": 2, "max_descendants": 5})
    root = api.submit(name)
    grandchild = child(api, name, child(api, name, root).json()).json()
    assert refusal(child(api, name, grandchild)) == (422, "depth_exceeded")
    more = [{"target_capability": name, "payload": {}, "parent_task_id": root["task_id"]}] * 5
    items = api.ok("POST", "/tasks/batch", {"tasks": more})["items"]
    assert sorted(item.get("code", "") for item in items) == [""] * 3 + ["storm_budget_exceeded"] * 2


def test_a_stopped_trace_stays_stopped(api, name, serve):
    agent = serve(Reply(hang=True))
    root = api.submit(name)
    child(api, name, root)
    wait_for(lambda: agent.in_flight == 2)
    assert api.ok("POST", f"/traces/{root['trace_id']}/cancel") == {"cancelled": 2}
    assert refusal(child(api, name, root)) == (409, "parent_cancelled")


def test_a_blob_is_for_its_owner_and_the_agents_of_tasks_that_name_it(api, stack, name, serve):
    caller, stranger = stack.key(call=[name]), stack.key(call=[name])
    content = bytes(range(256)) * 20_000
    blob_id = caller.post("/blobs", content=content).json()["blob_id"]
    answer_id = api.post("/blobs", content=b"a long answer").json()["blob_id"]
    serve({"$blob": answer_id})
    stranger.run(name, {"$blob": blob_id})
    assert [client.get(f"/blobs/{blob_id}").status_code for client in (api, stranger, caller)] == [404, 404, 200]
    assert caller.get(f"/blobs/{answer_id}").status_code == 404

    caller.run(name, context={"$blob": blob_id})

    assert api.get(f"/blobs/{blob_id}").content == content
    assert caller.get(f"/blobs/{answer_id}").content == b"a long answer"
