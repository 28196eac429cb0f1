"""What is accepted, refused and deduplicated."""

import json
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.core.checks import refusal, standing
from tests.support import Reply, wait_for


def post(api, name, **fields):
    return api.post("/tasks", json={"target_capability": name, "payload": {}, **fields})


def test_a_repeated_id_returns_the_first_task(api, stack, name, policy):
    policy(paused=True)
    task_id = str(uuid.uuid4())
    first = post(api, name, task_id=task_id, payload={"a": 1, "b": 2})
    policy(input_schema={"required": ["never"]})
    again = post(api, name, task_id=task_id, payload={"b": 2, "a": 1})

    assert (first.status_code, again.status_code) == (201, 200)
    assert again.json()["created_at"] == first.json()["created_at"]
    policy(input_schema=None)
    assert refusal(post(api, name, task_id=task_id)) == (409, "task_id_conflict")
    stranger = stack.key(call=["*"])
    assert refusal(post(stranger, name, task_id=task_id, payload={"a": 1, "b": 2})) == (409, "task_id_conflict")
    assert refusal(stranger.get(f"/tasks/{task_id}")) == (404, "not_found")


def test_an_idempotency_key_is_private_to_its_principal(api, stack, name, policy):
    policy(paused=True)
    body, key = {"target_capability": name, "payload": {}}, {"Idempotency-Key": "order-1"}
    ids = [c.post("/tasks", json=body, headers=key).json()["task_id"] for c in (api, api, stack.key(call=["*"]))]
    assert ids[0] == ids[1] != ids[2]


def test_one_business_key_runs_once_across_web_processes(new_stack, name, new_agent):
    stack, agent = new_stack(webs=2), new_agent()
    api = stack.key(name, call=["*"], serve=["*"])
    api.register(name, [name], agent.url)

    def send(number):
        body = {"target_capability": name, "payload": {}, "business_key": f"k{number // 16}", "task_id": f"t{number}"}
        return api.post(f"{stack.urls[number % 2]}/api/v1/tasks?wait=20", json=body)

    with ThreadPoolExecutor(16) as pool:
        replies = list(pool.map(send, range(160)))

    assert [reply.status_code for reply in replies].count(201) == len(agent.deliveries) == 10
    assert {reply.json()["status"] for reply in replies} == {"succeeded"}
    assert len({api.task(f"t{number}")["task_id"] for number in range(16)}) == 1


def test_a_failure_frees_the_key_unless_it_may_have_had_its_effect(api, name, serve, resolve):
    serve().script(Reply(status=400), Reply(status=500))
    failed, doubtful = api.run(name, business_key="k"), api.run(name, business_key="k")
    assert (failed["status"], doubtful["status"]) == ("failed", "manual")
    resolve(doubtful, "fail")
    assert api.submit(name, business_key="k")["task_id"] == doubtful["task_id"]


def test_dedupe_fields_and_the_window(api, name, policy, serve):
    serve()
    policy(dedupe_fields=["order"], require_business_key=True)
    assert refusal(post(api, name)) == (422, "invalid_request")
    first = api.run(name, {"order": 1, "at": 1}, business_key="k")
    assert api.run(name, {"order": 1, "at": 2}, business_key="k")["task_id"] == first["task_id"]
    assert api.run(name, {"order": 2}, business_key="k")["task_id"] != first["task_id"]
    policy(dedupe_window_seconds=0)
    assert api.run(name, {"order": 1}, business_key="k")["task_id"] != first["task_id"]


def test_a_colleague_sees_only_the_id_and_status_of_a_duplicate(stack, name, policy):
    policy(paused=True)
    one, two = (stack.key(call=[name], tenant=name) for _ in range(2))
    first = one.submit(name, business_key="k")
    glimpse = {"task_id": first["task_id"], "status": "pending"}
    assert two.submit(name, business_key="k") == two.task(first) == glimpse
    assert refusal(two.post(f"/tasks/{first['task_id']}/cancel")) == (403, "not_allowed")


def test_a_batch_answers_for_each_task(api, name, policy):
    policy(paused=True)
    good = json.dumps({"target_capability": name, "payload": {}, "task_id": name})
    unknown = json.dumps({"target_capability": f"{name}x", "payload": {}})
    not_an_object = json.dumps({"target_capability": name, "payload": []})
    body = f'{{"tasks": [{good}, {unknown}, {not_an_object}, 7, {good}]}}'

    items = api.post("/tasks/batch", content=body).json()["items"]

    codes = [None, "capability_not_found", "invalid_request", "invalid_request", None]
    assert [item.get("code") for item in items] == codes
    assert items[1]["suggestions"] == [name]
    assert [task["task_id"] for task in api.ok("GET", "/tasks")["items"]] == [name]


@pytest.mark.parametrize(
    ("rest", "expected", "named"),
    [
        ('"payload": {"a": NaN}', (400, "invalid_json"), "NaN"),
        ('"payload": {"a": "\\ud800"}', (400, "invalid_json"), "surrogate"),
        ('"payload": {}, "priorty": 1', (422, "invalid_request"), "priorty"),
        ('"payload": {}, "priority": 10', (422, "invalid_request"), "priority"),
        ('"payload": {}, "task_id": "a\\n"', (422, "invalid_request"), "control characters"),
        ('"payload": {}, "run_at": "2030-01-01T00:00:00"', (422, "invalid_request"), "timezone"),
        ('"payload": {}, "source": "somebody"', (403, "not_allowed"), "source"),
        ('"payload": {"a": ' + "[" * 100 + "]" * 100 + "}", (422, "invalid_request"), "100"),
        ('"payload": {"a": "' + "x" * 2**20 + '"}', (413, "too_large"), "payload"),
        ('"payload": {}, "context": {"a": "' + "x" * 2**16 + '"}', (413, "context_too_large"), "context"),
    ],
    ids=range(10),
)
def test_bad_input_is_named_and_not_stored(api, name, policy, rest, expected, named):
    policy(paused=True)
    reply = api.post("/tasks/", content=f'{{"target_capability": "{name}", {rest}}}')
    assert (refusal(reply), reply.headers["content-type"]) == (expected, "application/problem+json")
    assert named in reply.json()["detail"]
    assert api.ok("GET", "/tasks")["items"] == []


def test_the_schema_names_each_bad_field_and_may_differ_by_version(api, name, serve):
    schema = {"required": ["id"], "properties": {"lines": {"items": {"type": "integer"}}}}
    definitions = [{"name": name, "input_schema": schema}, {"name": f"{name}@2", "input_schema": {}}]
    serve(skills=[name, f"{name}@2"], capabilities=definitions)
    reply = post(api, name, payload={"lines": [1, "two"]})
    assert refusal(reply) == (422, "payload_invalid")
    assert {error["path"] for error in reply.json()["errors"]} == {"payload.id", "payload.lines[1]"}
    assert api.run(name, {"lines": ["two"]}, version="2")["status"] == "succeeded"


def test_a_submit_limit_answers_429(api, admin, name, policy):
    policy(paused=True)
    admin.ok("PUT", f"/principals/{name}", {"submit_limit": {"qps": 0.01, "burst": 2}})
    replies = [post(api, name) for _ in range(3)]
    assert [reply.status_code for reply in replies] == [201, 201, 429]
    assert int(replies[2].headers["retry-after"]) > 50


def test_lists_are_paged_and_filtered(api, name, policy):
    policy(paused=True)
    ids = [api.submit(name, trace_id=f"{name}/{number % 2}")["task_id"] for number in range(5)]
    first = api.ok("GET", "/tasks", limit=3, status="pending", capability=name)
    second = api.ok("GET", "/tasks", limit=3, cursor=first["next"])
    assert [task["task_id"] for task in first["items"] + second["items"]] == ids[::-1]
    assert (second["next"], first["items"][0]["reason"]) == (None, "paused")
    assert {task["task_id"] for task in api.ok("GET", f"/traces/{name}/1")["items"]} == {ids[1], ids[3]}


def test_cancelling(api, name, serve):
    agent = serve(Reply({"late": True}, hang=True), max_concurrency=1)
    running = api.submit(name)
    wait_for(lambda: agent.deliveries)
    waiting = api.submit(name)

    ended = [api.ok("POST", f"/tasks/{task['task_id']}/cancel") for task in (running, waiting)]
    agent.release()

    assert [(task["status"], task["effect_possible"]) for task in ended] == [("cancelled", True), ("cancelled", False)]
    assert refusal(api.post(f"/tasks/{running['task_id']}/cancel")) == (409, "already_final")
    evidence = wait_for(lambda: api.task(running)["attempts"][0]["evidence"])
    assert evidence["result"] == {"late": True}
    assert (standing(api.task(running)), agent.task_ids) == (("cancelled", "cancelled"), [running["task_id"]])
