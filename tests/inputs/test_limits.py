"""Every limit, at its edge and far beyond, on a web process whose memory is capped."""

import http.client
import json
import re
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from dispatch.api.handler import MAX_FORM_BYTES
from dispatch.api.routes import all_routes

KIB, MIB = 2**10, 2**20
DOORS = [
    (route.method, re.sub(r"<.*?>", "1", route.path), route.max_body)
    for route in all_routes()
    if route.body is not None
] + [("POST", "/login/", MAX_FORM_BYTES), ("POST", "/agents/new/", MAX_FORM_BYTES)]


@pytest.fixture(scope="module")
def submit(capped):
    capped.ok("PUT", "/capabilities/work", {})
    return lambda **fields: capped.post("/tasks", json={"target_capability": "work", "payload": {}, **fields})


def code(response):
    return response.json().get("code", response.status_code)


def of_size(size):
    return {"a": "x" * (size - len('{"a":""}'))}


def nested(levels):
    return json.loads('{"a":' * (levels - 1) + "{}" + "}" * (levels - 1))


def unfinished(client, method, path, header, body=b""):
    """The start of the reply to a request that never ends."""
    with socket.create_connection(("127.0.0.1", client.base_url.port), timeout=20) as connection:
        head = f"{method} {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {client.key}\r\n{header}\r\n\r\n"
        connection.sendall(head.encode() + body)
        return connection.recv(12)


def test_a_body_that_is_too_large_is_refused_before_its_end(capped):
    def replies(door):
        method, path, limit = door
        length, chunk = f"Content-Length: {limit + 1}", b"%x\r\n" % 2**40 + b" " * (limit + 1)
        return {
            unfinished(capped, method, path, f"{length}\r\nExpect: 100-continue"),
            unfinished(capped, method, path, length),
            unfinished(capped, method, path, "Transfer-Encoding: chunked", chunk),
        }

    with ThreadPoolExecutor(len(DOORS)) as threads:
        assert dict(zip(DOORS, threads.map(replies, DOORS), strict=True)) == {door: {b"HTTP/1.1 413"} for door in DOORS}


@pytest.mark.parametrize("chunked", [False, True])
@pytest.mark.parametrize("path", ["/api/v1/tasks", "/api/v1/blobs", "/mcp", "/a2a", "/login/"])
def test_a_client_that_writes_all_before_it_reads_gets_the_413(capped, path, chunked):
    """`http.client`, and so urllib, gives up if the connection closes while it writes."""
    connection = http.client.HTTPConnection("127.0.0.1", capped.base_url.port, timeout=20)
    headers = {"Authorization": f"Bearer {capped.key}", **({} if chunked else {"Content-Length": 64 * MIB})}
    connection.request("POST", path, [b" " * MIB] * 64, headers)
    response = connection.getresponse()
    assert (response.status, json.load(response)["code"]) == (413, "too_large")
    connection.close()


def test_a_refused_key_is_reported_though_the_body_is_large(capped):
    connection = http.client.HTTPConnection("127.0.0.1", capped.base_url.port, timeout=20)
    connection.request("POST", "/api/v1/blobs", b" " * 30 * MIB, {"Authorization": "Bearer rk_wrong"})
    assert connection.getresponse().status == 401
    connection.close()


@pytest.mark.parametrize(
    ("field", "make", "limit", "refusal"),
    [
        ("payload", of_size, MIB, "too_large"),
        ("context", of_size, 64 * KIB, "context_too_large"),
        ("metadata", of_size, 64 * KIB, "too_large"),
        *((field, nested, 100, "invalid_request") for field in ("payload", "context", "metadata")),
        *(
            (field, "😀".__mul__, 200, "invalid_request")
            for field in ("task_id", "business_key", "trace_id", "version")
        ),
        ("skills", ["a"].__mul__, 100, "invalid_request"),
        ("priority", int, 9, "invalid_request"),
    ],
)
def test_a_task_s_limits(submit, field, make, limit, refusal):
    assert code(submit(**{field: make(limit)})) == 201
    refused = submit(**{field: make(limit + 1)})
    assert code(refused) == refusal and field in refused.json()["detail"]


def test_the_limits_of_lists_waits_batches_and_blobs(capped, submit):
    task = submit().json()["task_id"]
    capped.ok("POST", f"/tasks/{task}/cancel")
    one = {"target_capability": "work", "payload": {}}
    for send, limit, refusal in (
        (lambda n: capped.get("/tasks", params={"limit": n}), 1000, "invalid_request"),
        (lambda n: capped.get(f"/tasks/{task}", params={"wait": n}), 300, "invalid_request"),
        (lambda n: capped.post("/tasks/batch", json={"tasks": [one] * n}), 1000, "invalid_request"),
        (lambda n: capped.post("/blobs", content=b"x" * n), 32 * MIB, "too_large"),
    ):
        assert send(limit).is_success
        refused = send(limit + 1)
        assert code(refused) == refusal and str(limit) in refused.json()["detail"]


@pytest.mark.parametrize(
    ("path", "start", "item", "end", "size", "expected"),
    [
        ("/tasks/batch", '{"tasks":[', "0,", "0]}", 32, "invalid_request"),
        ("/tasks/batch", '{"tasks":[', "NaN,", "0]}", 32, "invalid_request"),
        ("/tasks", '{"target_capability":"work","payload":{},"context":{"a":[', "0.0,", "0]}}", 3, "context_too_large"),
        ("/tasks/none/receipt", '{"attempt_id":"a","status":"failed","error":[', "{},", "NaN]}", 8, "not_found"),
        ("/tasks/none/receipt", '{"attempt_id":"a","status":"failed","error":[NaN,"', '\\"', "", 8, "invalid_json"),
    ],
)
def test_a_body_of_very_many_small_values_stays_within_the_cap(capped, submit, path, start, item, end, size, expected):
    assert code(capped.post(path, content=start + item * ((size * MIB - 100) // len(item)) + end)) == expected


def test_a_long_path_is_no_route_and_so_is_not_remembered(capped):
    assert capped.get("/tasks/" + "x" * 30_000).json()["detail"].startswith("No such route")
