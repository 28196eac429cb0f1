"""HTTP as real clients speak it, and as broken ones do."""

import contextlib
import gzip
import http.client
import json
import socket

import pytest

TASK = b'{"target_capability": "work", "payload": {"n": 1}}'
WHOLE = b"Content-Length: %d\r\n\r\n%b" % (len(TASK), TASK)
CHUNKED = b"Transfer-Encoding: chunked\r\n\r\n9\r\n%b\r\n%x\r\n%b\r\n0\r\n\r\n" % (TASK[:9], len(TASK) - 9, TASK[9:])
# What Java's client adds to every request over plain HTTP.
H2C = b"Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAMAAABkAAQAAP__\r\n"


class Wire:
    def __init__(self, client):
        self.socket = socket.create_connection((client.base_url.host, client.base_url.port), timeout=10)
        self.key = client.headers["Authorization"].encode()

    def send(self, rest, line=b"POST /api/v1/tasks"):
        self.socket.sendall(b"%b HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: %b\r\n%b" % (line, self.key, rest))
        return self

    def answer(self):
        response = http.client.HTTPResponse(self.socket)
        response.begin()
        return response.status, json.loads(response.read())


@pytest.fixture
def wire(capped):
    capped.ok("PUT", "/capabilities/work", {})
    opened = Wire(capped)
    with contextlib.closing(opened.socket):
        yield opened


@pytest.mark.parametrize("body", [WHOLE, CHUNKED], ids=["whole", "chunked"])
def test_an_offer_to_upgrade_is_ignored_and_costs_no_body(wire, body):
    for _ in range(2):
        status, task = wire.send(H2C + body).answer()
        assert (status, task["payload"]) == (201, {"n": 1})


def test_a_client_that_asks_first_is_told_to_go_on(wire):
    wire.send(b"Expect: 100-continue\r\nContent-Length: %d\r\n\r\n" % len(TASK))
    assert wire.socket.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
    wire.socket.sendall(TASK)
    assert wire.answer()[0] == 201


def test_a_client_that_asks_first_is_spared_a_body_that_is_too_large(wire):
    wire.send(b"Expect: 100-continue\r\nContent-Length: 99999999\r\n\r\n")
    head = wire.socket.recv(1000)
    assert head.startswith(b"HTTP/1.1 413")
    assert b"Connection: close" in head


def test_a_compressed_body_is_not_unpacked(wire):
    packed = gzip.compress(TASK)
    status, problem = wire.send(
        b"Content-Encoding: gzip\r\nContent-Length: %d\r\n\r\n%b" % (len(packed), packed)
    ).answer()
    assert (status, problem["code"]) == (400, "invalid_json")


@pytest.mark.parametrize(
    "rest",
    [
        b"X-Token hunter2\r\n" + WHOLE,
        b"X-Token: " + b"hunter2" * 5000 + b"\r\n" + WHOLE,
        b"".join(b"X-%d: hunter2\r\n" % number for number in range(101)) + WHOLE,
        b"Content-Length: hunter2\r\n\r\n",
        b"Content-Length: 3\r\n" + CHUNKED,
    ],
    ids=["no colon", "long header", "many headers", "bad length", "two lengths"],
)
def test_a_malformed_head_is_a_problem_and_is_quoted_nowhere(wire, lone_web, rest):
    status, problem = wire.send(rest).answer()
    assert (status, problem["code"]) == (400, "invalid_http")
    assert "hunter2" not in str(problem) + lone_web.webs[0].output()


@pytest.mark.parametrize("path", [b"%ff%fe", b"\xff\xfe", "任务".encode(), b"a%2Fb", b"a?wait=%ff", b"a?\xff=1"])
def test_any_bytes_in_a_url_get_a_refusal(wire, path):
    status, problem = wire.send(b"\r\n", b"GET /api/v1/tasks/" + path).answer()
    assert status == problem["status"]
    assert status in (400, 404, 422)


def test_a_body_that_breaks_off_stores_nothing_and_logs_nothing(wire, capped, lone_web):
    before = lone_web.webs[0].output()
    task = TASK.replace(b"{", b'{"task_id": "cut-short", ', 1)
    wire.send(b"Content-Length: %d\r\n\r\n%b" % (len(task) + 5, task)).socket.shutdown(socket.SHUT_WR)
    assert wire.socket.recv(100) == b""
    assert capped.get("/tasks/cut-short").status_code == 404
    assert lone_web.webs[0].output() == before
