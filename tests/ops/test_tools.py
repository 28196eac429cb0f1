import pytest
from django.db import connection

from dispatch.rules.external import SuccessRule, judged
from dispatch.rules.outcomes import success
from tests.support import Reply, wait_for

SECRET = "s3cr3t-0f-the-t00l"


@pytest.fixture
def add(admin, name):
    def add(server, **fields):
        return admin.post(
            "/agents/external", json={"agent_id": name, "endpoint": server.url, "skills": [name], **fields}
        )

    yield add
    admin.delete(f"/agents/{name}?forget=true")


def test_a_tool_gets_the_bare_payload_with_its_credentials_and_its_202_is_a_success(add, api, name, new_agent):
    tool = new_agent(Reply({"queued": 7}, status=202))
    assert add(tool, credentials={"X-Key": SECRET}).status_code == 201
    task = api.run(name, {"text": "你好", "big": 2**70})
    assert (task["status"], task["result"]) == ("succeeded", {"queued": 7})
    assert tool.deliveries[0].json == {"text": "你好", "big": 2**70}
    assert tool.deliveries[0].headers["X-Key"] == SECRET


def test_a_stored_header_replaces_ours_however_it_is_spelt(add, api, name, new_agent):
    tool = new_agent()
    add(tool, credentials={"content-type": "application/vnd.api+json"})
    api.run(name)
    assert tool.deliveries[0].headers.getall("Content-Type") == ["application/vnd.api+json"]


def test_credentials_appear_nowhere(add, api, admin, stack, name, new_agent):
    added = add(new_agent(Reply({"error": f"{SECRET} is wrong"}, status=400)), credentials={"X-Key": f"Key {SECRET}"})
    task = api.run(name)
    assert "is wrong" in task["error"]
    with connection.cursor() as cursor:
        cursor.execute("select agent::text from dispatch_agent agent where agent_id = %s", [name])
        row = cursor.fetchone()[0]
    pages = [admin.get(path).text for path in (f"/agents/{name}", "/audit", "/configuration")]
    assert SECRET not in str([added.text, task, row, pages, [process.output() for process in stack.processes]])


def test_credentials_stay_on_an_edit_but_do_not_follow_to_another_server(add, api, name, new_agent):
    tool = new_agent()
    add(tool, credentials={"X-Key": SECRET})
    assert add(tool, tier=1).status_code == 200
    api.run(name)
    assert tool.deliveries[0].headers["X-Key"] == SECRET
    assert "give `credentials` again" in add(new_agent()).json()["detail"]


def test_an_error_code_in_a_200_fails_the_task(add, api, name, new_agent):
    add(new_agent().script({"errcode": 40001}, {"errcode": 0}), options={"success": {"field": "errcode", "equals": 0}})
    failed, succeeded = api.run(name), api.run(name)
    assert (failed["status"], succeeded["status"]) == ("failed", "succeeded")
    assert "40001" in failed["error"]


@pytest.mark.parametrize(
    ("reply", "field", "equals", "kind"),
    [
        ('{"a": [{"ok": true}]}', "a.0.ok", True, "succeeded"),
        ('{"code": 0.1}', "code", [0.1, "ok"], "succeeded"),
        ('{"code": false}', "code", 0, "rejected"),
        ('{"code": "0"}', "code", 0, "rejected"),
        ('{"other": 0}', "code", 0, "unknown"),
        ("<html>Sign in</html>", "code", 0, "unknown"),
    ],
)
def test_the_success_rule(reply, field, equals, kind):
    assert judged(success(reply, 200), SuccessRule(field=field, equals=equals)).kind == kind


@pytest.mark.parametrize(
    "fields",
    [
        {"skills": []},
        {"kind": "channel"},
        {"endpoint": "ftp://127.0.0.1/"},
        {"credentials": {"X-Key": "one\r\nX-Other: two"}},
        {"credentials": {"Content-Length": "1"}},
        {"credentials": {"idempotency-key": "1"}},
        {"options": {"prob": True}},
    ],
)
def test_a_bad_tool_is_refused(add, admin, name, new_agent, fields):
    assert add(new_agent(), **fields).status_code == 422
    assert admin.get(f"/agents/{name}").status_code == 404


def test_an_admins_word_on_side_effects_outranks_an_agents(add, api, admin, name, new_agent):
    api.register(f"{name}-own", [name], capabilities=[{"name": name, "side_effect": True}])
    for side_effect in False, True:
        add(new_agent(), capabilities=[{"name": name, "side_effect": side_effect}])
        assert admin.ok("GET", f"/capabilities/{name}")["side_effect"] is side_effect


def test_only_an_admin_adds_agents(api, name):
    assert api.post("/agents/external", json={"agent_id": name}).status_code == 403


def test_two_failed_probes_take_a_tool_out_while_another_probe_hangs(new_stack, new_agent):
    admin = new_stack().key(admin=True)
    admin.ok("PUT", "/routing", {"scan_interval_seconds": 1})
    tool, health, hanging = new_agent(), new_agent(Reply(status=500)), new_agent(Reply(hang=True))
    for agent_id, probe in ("a-hanging", hanging.url), ("tool", health.url), ("up", True):
        fields = {"endpoint": tool.url, "skills": [agent_id], "credentials": {"X-Key": SECRET}}
        admin.ok("POST", "/agents/external", {"agent_id": agent_id, "options": {"probe": probe}, **fields})
    wait_for(lambda: admin.ok("GET", "/agents/tool")["health"] == "dead")
    assert len(health.deliveries) >= 2
    assert "X-Key" not in health.deliveries[0].headers  # another server
    assert hanging.in_flight
    assert (admin.ok("GET", "/agents/up")["health"], tool.deliveries) == ("healthy", [])
    task = admin.submit("tool")
    health.reply = Reply()
    admin.wait_status(task, "succeeded")
