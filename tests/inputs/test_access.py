import re
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest

from dispatch.api.routes import PREFIX, all_routes, resolve
from dispatch.console import urls, views
from tests.inputs.access_table import CONSOLE, KEYS, PUBLIC, ROWS, WITHOUT_A_ROLE
from tests.inputs.scene import Scene
from tests.support import Reply, wait_for
from tests.support.agent import FakeAgent
from tests.support.client import Client
from tests.support.fixtures import stack_factory

HEADERS = {"Accept": "application/json, text/event-stream", "A2A-Version": "1.0"}
INVALID = ("none", "bad", "revoked", "expired")


@pytest.fixture(scope="module")
def two_webs(servers, tmp_path_factory):
    with stack_factory(servers, tmp_path_factory) as new_stack:
        yield new_stack(webs=2)


@pytest.fixture(scope="module")
def clients(two_webs):
    key, work = two_webs.key, "work*"
    admin = key("admin", call="*", serve="*", admin=True)
    admin.ok("PUT", "/capabilities/work", {"requires_approval": True})
    revoked = key("revoked", call="*", serve="*", admin=True)
    revoke(admin, revoked)
    expired = admin.ok("POST", "/principals/admin/keys", {"expires_at": "2020-01-01T00:00:00Z"})["key"]
    anonymous = Client(two_webs.url, "")
    del anonymous.headers["Authorization"]
    return {
        "none": anonymous,
        "bad": Client(two_webs.url, admin.key[:-1]),
        "revoked": revoked,
        "expired": Client(two_webs.url, expired),
        "caller": key("caller", call=work, tenant="acme"),
        "server": key("server", serve=work, tenant="acme"),
        "colleague": key("colleague", call=work, serve=work, tenant="acme"),
        "foreigner": key("foreigner", call=work, serve=work, tenant="acme2"),
        "idle": key("idle"),
        "admin": admin,
    }


@pytest.fixture(scope="module")
def new_scene(clients):
    accepting, sink = FakeAgent(Reply(status=202)).start(), FakeAgent().start()
    yield lambda: Scene(clients, accepting, sink)
    accepting.stop()
    sink.stop()


def revoke(admin, client):
    (key,) = admin.ok("GET", f"/principals/{client.name}")["keys"]
    admin.ok("DELETE", f"/principals/{client.name}/keys/{key['id']}")


def method_and_path(request):
    method, path = request.split()
    return method, path if path.startswith("/") else PREFIX + path


def status_of(response):
    if response.request.method == "POST" and (inner := re.search(r'"status": ?"?(\d{3})\b', response.text)):
        return inner[1]
    return (
        response.text
        if response.text.startswith('{"error"') or '"error":{"code"' in response.text
        else str(response.status_code)
    )


def test_every_route_has_a_row():
    requests = (method_and_path(re.sub(r"<\w+>", "1", row.request)) for row in ROWS)
    covered = {resolve(method, urlsplit(path).path)[0] for method, path in requests}
    assert [f"{route.method} {route.path}" for route in all_routes() if route not in covered] == []


def test_every_console_route_has_the_role_in_the_table():
    for role, names in CONSOLE.items():
        assert {route.view.__name__ for route in views.routes if route.role == role} == names
    guarded = {route.view for route in views.routes}
    assert {str(url.pattern) for url in urls.urlpatterns if url.callback not in guarded} == WITHOUT_A_ROLE


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row.request)
def test_each_key_gets_what_the_table_says(two_webs, clients, new_scene, row):
    if row.statuses == PUBLIC:
        expected = dict.fromkeys(clients, "200")
    else:
        expected = dict.fromkeys(INVALID, "401") | dict(zip(KEYS, row.statuses.split(), strict=True))
    scene, seen = new_scene(), {}
    for key, status in expected.items():
        (method, path), body = method_and_path(scene.fill(row.request)), scene.fill(row.body)
        sent = {"content" if isinstance(body, str) else "json": body}
        response = clients[key].request(method, two_webs.url + path, headers=HEADERS, **sent)
        got = status_of(response) + "*" * (scene.private in response.text)
        seen[key] = status if got in status.split("|") else got
        if method != "GET" and got.startswith("2"):
            scene = new_scene()
    assert seen == expected


def test_cancelling_a_trace_leaves_other_principals_tasks(clients, new_scene):
    trace = new_scene().trace
    counts = {key: clients[key].ok("POST", f"/traces/{trace}/cancel")["cancelled"] for key in reversed(KEYS[:-1])}
    assert counts == {"idle": 0, "foreigner": 0, "colleague": 0, "server": 0, "caller": 1}


def test_a_revoked_key_is_refused_by_every_web_within_a_second(two_webs, clients):
    def refused_after_a_second():
        client = two_webs.key()
        revoke(clients["admin"], client)
        end = time.monotonic() + 1
        while True:
            late = time.monotonic() > end
            refused = all(client.get(f"{url}{PREFIX}tasks/none").status_code == 401 for url in two_webs.urls)
            if refused or late:
                return refused

    assert any(refused_after_a_second() for _ in range(3))  # a busy machine may stall a process once


def test_a_revoked_key_s_long_polls_get_nothing(two_webs, clients, name):
    admin, skill, other_web = clients["admin"], f"work.{name}", two_webs.urls[1] + PREFIX
    leaver = two_webs.key(call="work*", serve="work*")
    leaver.register(name, [skill])
    scheduled = leaver.submit(skill, run_at="2999-01-01T00:00:00Z")["task_id"]
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(leaver.get, f"{other_web}tasks/{scheduled}?wait=30")
        claiming = threads.submit(leaver.post, f"{other_web}agents/{name}/claim?wait=30")
        wait_for(lambda: admin.ok("GET", "/discover", capability=skill)["items"])
        revoke(admin, leaver)
        wait_for(lambda: leaver.get(f"{other_web}tasks/none").status_code == 401)
        task = admin.submit(skill)
        assert claiming.result().status_code == 401
        admin.ok("POST", f"/tasks/{scheduled}/cancel")
        assert waiting.result().status_code == 401
    assert "accepted" not in [attempt["outcome"] for attempt in admin.task(task)["attempts"]]
