"""What a fuzzer that follows the document does not send."""

import json
import re
import secrets
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dispatch.api.routes import all_routes
from dispatch.rules import documents

WITH_JSON = [route for route in all_routes() if route.body is not None and route.view.__name__ != "upload_blob"]


def wide():
    """200 four-byte characters, which do not compress."""
    return "".join(chr(0x20000 + secrets.randbelow(0xA000)) for _ in range(200))


def fields_of(kind):
    return getattr(kind, "__struct_fields__", ())


def filled(route, part):
    return re.sub(r"<.*?>", lambda _: part, route.path)


@pytest.fixture
def work(admin, name):
    admin.ok("PUT", f"/capabilities/{name}", {"paused": True})
    return name


@pytest.fixture
def claimed(api, name):
    """A delivery to a pull agent, and a function that sends the rest of its receipt."""
    api.register(name, [name])
    api.submit(name)
    (delivery,) = api.ok("POST", f"/agents/{name}/claim", wait=20)["items"]
    start = b'{"attempt_id":"%b",' % delivery["attempt_id"].encode()
    return delivery, lambda rest: api.post(f"/tasks/{delivery['task_id']}/receipt", content=start + rest + b"}")


@pytest.mark.parametrize("part", ["%00", "a%0A", "%0D%0Aa", "%7F", "%FF%ED%A0%80", "9" * 30, "x" * 201])
def test_no_path_fails_a_route(stack, admin, part):
    for route in all_routes():
        if "<" in route.path:
            response = admin.request(route.method, stack.url + filled(route, part))
            assert response.status_code < 500, route.path
            assert response.status_code == 404 or "%0" not in part, route.path


@pytest.mark.parametrize("value", ["%00", "a%0A", "%FF", "9" * 30, "-1", "1e999", "nan", "0001-01-01T00:00:00%2B23:59"])
def test_no_query_fails_a_route(stack, admin, value):
    for route in all_routes():
        for field in fields_of(route.query):
            response = admin.request(route.method, f"{stack.url}{filled(route, 'none')}?{field}={value}")
            assert response.status_code < 500, (route.path, field)
            assert response.status_code == 422 or value not in ("%00", "a%0A") or field == "q", (route.path, field)


@pytest.mark.parametrize("value", [b"\xff\xfe", b"a\tb", b"00-" + b"\xe9" * 32 + b"-1-01", b"x" * 20_000], ids=len)
def test_headers_may_hold_anything(api, work, value):
    body = {"target_capability": work, "payload": {}}
    headers = {"Idempotency-Key": value, "traceparent": value, "Content-Type": value}
    assert [api.post("/tasks", json=body, headers=headers).status_code for _ in range(2)] == [201, 200]
    blob = api.post("/blobs", content=value, headers=headers).json()["blob_id"]
    assert api.get(f"/blobs/{blob}").content == value
    assert api.get("/tasks", headers={"Authorization": b"Bearer " + value}).status_code == 401
    assert api.get("/tasks", headers={"Host": value}).status_code == 400


AWKWARD = {
    "deep": b"[" * 900 + b"]" * 900,
    "deeper": b"[" * 100_000 + b"]" * 100_000,
    "exponent": b"1e99999999999999999999",
    "digits": b"9" * 5000,
    "utf-8": b'"\xff"',
    "surrogate": b'"\\ud800"',
    "nul": b'"\\u0000"',
}
RPC = '{"jsonrpc":"2.0","id":1,"method":"%s","params":%s}'
# Bodies that are sound but for VALUE, in every field that takes any JSON.
OPEN_FIELDS = [
    ("POST tasks", '{"target_capability":"NAME","business_key":"k","payload":VALUE}'),
    ("POST tasks", '{"target_capability":"NAME","payload":{},"context":VALUE}'),
    ("POST tasks", '{"target_capability":"NAME","payload":{},"metadata":VALUE}'),
    ("POST tasks/batch", '{"tasks":[{"target_capability":"NAME","payload":VALUE}]}'),
    ("POST tools/NAME", "VALUE"),
    ("POST tasks/NAME/resolve", '{"action":"retry","payload":VALUE}'),
    ("POST tasks/NAME/resolve", '{"action":"complete","result":VALUE}'),
    ("POST bulk", '{"action":"complete","task_ids":["NAME"],"result":VALUE}'),
    ("POST agents", '{"agent_id":"NAME","skills":["NAME"],"capabilities":[{"name":"NAME","input_schema":VALUE}]}'),
    ("PUT capabilities/NAME", '{"version_schemas":{"2":VALUE}}'),
    ("POST /mcp?wait=0", RPC % ("tools/call", '{"name":"NAME","arguments":VALUE}')),
    (
        "POST /a2a?wait=0",
        RPC
        % (
            "SendMessage",
            '{"message":{"messageId":"NAME","role":"ROLE_USER","parts":[{"data":VALUE}],"metadata":{"skill":"NAME"}}}',
        ),
    ),
]


@pytest.mark.parametrize("value", AWKWARD.values(), ids=AWKWARD)
def test_no_body_fails_a_route(stack, admin, name, value):
    """No value here is an address, so nothing is contacted."""
    admin.ok("PUT", f"/capabilities/{name}", {"requires_approval": True})
    admin.submit(name, task_id=name)
    headers = {"Accept": "application/json", "Content-Type": "application/json", "A2A-Version": "1.0"}
    whole = [(f"{route.method} {filled(route, 'NAME')}", "VALUE") for route in WITH_JSON]
    for request, template in [*OPEN_FIELDS, *whole]:
        method, path = request.replace("NAME", name).split()
        body = template.replace("NAME", name).encode().replace(b"VALUE", b'{"const":%b}' % value)
        response = admin.request(method, stack.url + path if path[0] == "/" else path, content=body, headers=headers)
        assert response.status_code < 500 and "internal_error" not in response.text, (request, template)


@pytest.mark.parametrize("number", ["1e400", "-1E-999999999", "1e999999999", "9" * 4000, "0." + "3" * 5000], ids=len)
def test_a_huge_number_arrives_as_it_was_sent(api, name, new_agent, number):
    agent = new_agent({})
    api.register(name, [name], agent.url)
    body = f'{{"target_capability":"{name}","business_key":"k","payload":{{"n":{number}}}}}'
    assert '"status":"succeeded"' in api.post("/tasks?wait=20", content=body).text
    assert f'{{"n":{number}}}'.encode() in agent.deliveries[0].raw


def test_an_unreadable_task_spoils_no_other_in_its_batch(api, work):
    values = [b'"NaN \\ud83d\\ude00"', b"NaN", b'"\xff"', b"111", b'"\\ud800"', b"-Infinity", b"1e" + b"9" * 30, b"111"]
    tasks = [b'{"target_capability":"%b","payload":{"a":%b}}' % (work.encode(), value) for value in values]
    items = api.post("/tasks/batch", content=b'\xef\xbb\xbf{"tasks":[%b,null]}' % b",\r\n".join(tasks)).json()["items"]
    bad = "invalid_json"
    expected = [{"a": "NaN 😀"}, bad, bad, {"a": 111}, bad, bad, bad, {"a": 111}, "invalid_request"]
    assert [item.get("payload") or item["code"] for item in items] == expected
    assert len(api.ok("GET", "/tasks")["items"]) == 3


@pytest.mark.parametrize("dots", [".", ".."])
def test_a_name_that_no_url_could_reach_is_refused(admin, work, dots):
    escaped = dots.replace(".", "%2E")
    for response in (
        admin.post("/tasks", json={"target_capability": work, "payload": {}, "task_id": dots}),
        admin.post("/agents", json={"agent_id": dots, "skills": [work]}),
        admin.post("/agents", json={"agent_id": work, "skills": [f"{dots}@1"]}),
        admin.post("/principals", json={"name": dots}),
        admin.put(f"/capabilities/{escaped}", json={}),
        admin.put(f"/users/{escaped}", json={"role": "viewer"}),
    ):
        assert "other than . and .." in response.text, response.url


def test_the_widest_names_fit_every_index(stack, admin, new_agent):
    principal, tenant, capability, agent_id, task_id = (wide() for _ in range(5))
    api = stack.key(principal, call=capability, serve=capability, tenant=tenant)
    api.register(agent_id, [capability], new_agent().url, instance_id=wide())
    task = api.run(capability, task_id=task_id, source=agent_id, business_key=wide(), trace_id=wide())
    assert task["status"] == "succeeded" and api.task(task) == task
    waiting = api.submit(capability, version=wide(), parent_task_id=task_id)
    assert api.ok("POST", f"/traces/{quote(waiting['trace_id'])}/cancel") == {"cancelled": 1}
    assert admin.ok("GET", "/audit", task_id=task_id, tenant=tenant)["items"]
    admin.ok("DELETE", f"/principals/{principal}")


@pytest.mark.parametrize(
    ("error", "kept"),
    [
        (b'{"code":1e400,"at":[NaN]}', '{"code":1e400,"at":["NaN"]}'),
        (b'"a\\u0000\\ud800\xff"', "a\\u0000\\ud800\ufffd"),
        (b"false", "false"),
        (b"null", "Reported as failed."),
        (b"[" * 500 + b"]" * 500, "[[[["),
        (b'"' + b"no " * 2_000_000 + b'"', "no no"),
    ],
    ids=range(6),
)
def test_a_receipt_s_error_may_be_any_json(api, claimed, error, kept):
    delivery, send = claimed
    assert send(b'"status":"failed","error":' + error).json()["status"] == "failed"
    stored = api.task(delivery)["error"]
    assert stored.startswith(kept) and len(stored) < 10_000


_TEXT = st.lists(st.sampled_from(["NaN", "\\", '"', "ud800", "\ud800 ", " \udfff", "😀", "é"])).map("".join)


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(_TEXT | st.floats()), st.booleans())
def test_whatever_python_emits_is_repaired_and_nothing_else_changes(values, ascii_only):
    def expected(value):
        if isinstance(value, str):
            return value.encode(errors="backslashreplace").decode()
        return value if abs(value) < float("inf") else json.dumps(value)

    repaired = documents.repaired(json.dumps(values, ensure_ascii=ascii_only))
    assert json.loads(repaired.encode()) == list(map(expected, values))
