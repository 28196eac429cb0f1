"""Allow-lists, tenants, the address guard and what is audited."""

import pytest

from audit.models import Entry
from tests.core.checks import outcomes, refusal, standing


def test_everything_is_denied_until_allowed_and_denials_are_audited(stack, name, policy):
    policy()
    nobody = stack.key()
    assert refusal(nobody.post("/tasks", json={"target_capability": name, "payload": {}})) == (403, "not_allowed")
    assert refusal(nobody.post("/agents", json={"agent_id": name, "skills": [name]})) == (403, "not_allowed")
    assert nobody.ok("GET", "/capabilities")["items"] == []
    assert Entry.objects.filter(principal=nobody.name, action="denied").count() == 2


def test_an_allow_list_is_checked_again_before_delivery(api, admin, name, policy, serve):
    policy(paused=True)
    agent, task = serve(), api.submit(name)
    admin.ok("PUT", f"/principals/{name}", {"call": []})
    policy(paused=False)
    assert (standing(api.wait_status(task, "failed")), agent.deliveries) == (("failed", "not_allowed"), [])


@pytest.mark.parametrize(
    ("payload", "status"),
    [
        ('{"tenant": "acme", "target_scope": "acme/eu"}', 201),
        ('{"tenant": "acme2"}', 403),
        ('{"target_scope": ["acme"]}', 403),
        ('{"tenant": "other", "tenant": "acme"}', 403),
    ],
)
def test_a_tenant_names_only_itself(stack, name, policy, payload, status):
    policy(paused=True)
    body = f'{{"target_capability": "{name}", "payload": {payload}}}'
    assert stack.key(call=[name], tenant="acme").post("/tasks", content=body).status_code == status


def test_a_tenant_s_agent_serves_only_that_tenant(stack, name, new_agent, serve):
    acme, other = (stack.key(call=[name], serve=[name], tenant=tenant) for tenant in ("acme", "other"))
    acme.register(f"{name}-acme", [name], new_agent().url)
    shared = serve(load_level=0.9)
    assert (acme.run(name)["agent_id"], other.run(name)["agent_id"]) == (f"{name}-acme", shared.id)


def test_a_task_s_audit_trail_is_complete_and_redacted(api, name, policy, serve):
    policy(redact=["diagnosis"])
    agent = serve()
    task = api.run(name, {"to": "bob@example.com", "diagnosis": "flu", "order": "A-17"})
    trail = list(Entry.objects.filter(task_id=task["task_id"]).order_by("pk"))
    assert [(entry.action, entry.status, entry.agent_id) for entry in trail] == [
        ("task.accepted", "pending", None),
        ("attempt.started", "running", agent.id),
        ("attempt.finished", "succeeded", agent.id),
    ]
    assert "A-17" in trail[0].summary
    assert not any(secret in trail[0].summary for secret in ("bob@example.com", "flu"))


@pytest.mark.parametrize("endpoint", ["file:///etc/hosts", "http://", "http://user:secret@127.0.0.1/", "nonsense"])
def test_an_endpoint_is_a_plain_http_url(api, name, endpoint):
    reply = api.post("/agents", json={"agent_id": name, "skills": [name], "endpoint": endpoint})
    assert refusal(reply) == (422, "endpoint_not_allowed")


def test_the_guard_judges_the_address_that_is_connected_to(new_stack, name, new_agent):
    """The web process listens on loopback and lets the agent register; the worker believes that it does not."""
    stack, agent = new_stack(workers=0), new_agent()
    stack.env["REACH_HOST"] = "0.0.0.0"
    stack.add_worker()
    api = stack.key(admin=True)
    api.ok("PUT", f"/capabilities/{name}", {"no_agent_timeout_ms": 0})
    api.register(name, [name], f"http://localhost:{agent.port}/")
    task = api.run(name)
    assert (standing(task), outcomes(task)[0], agent.deliveries) == (("manual", "no_agent"), "refused", [])
    assert "REACH_ENDPOINT_ALLOW" in task["attempts"][0]["error"]
