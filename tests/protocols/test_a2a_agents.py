import pytest
from django.test import override_settings

from dispatch.models import Slot
from dispatch.transports import a2a, client, mcp
from tests.support import wait_for
from tests.support.protocols import Executor, a2a_application, answering

CREDENTIALS = {"X-Key": "very-secret-token"}


@pytest.fixture
def add_remote(serve, name):
    def add_remote(admin, **interface):
        executor = Executor()
        served = serve(lambda url: a2a_application(url, name, executor, **interface))
        served.executor = executor
        profile = {"agent_id": name, "kind": "a2a", "endpoint": f"{served.url}/.well-known/agent-card.json"}
        admin.ok("POST", "/agents/external", profile | {"credentials": CREDENTIALS})
        return served

    return add_remote


def accepted(api, name):
    task = api.submit(name, {"do": "linger"})
    wait_for(lambda: api.task(task)["reason"] == "awaiting_receipt")
    return task


@pytest.mark.parametrize("interface", [{}, {"version": "0.3"}, {"binding": "HTTP+JSON"}])
def test_skills_become_capabilities(api, admin, name, add_remote, interface):
    remote = add_remote(admin, **interface)
    capability = api.ok("GET", f"/capabilities/{name}")
    assert (capability["description"], capability["tags"], capability["side_effect"]) == (
        "Looks after orders.",
        ["orders"],
        True,
    )
    task = api.run(name, {"n": 3})
    assert task["result"] == {"echo": {"n": 3}} and type(task["result"]["echo"]["n"]) is int
    assert api.run(name, {"text": "你好"})["result"] == "heard 你好"
    assert api.run(name, {"n": 2**53 + 1})["result"] == 'heard {"n":9007199254740993}'
    message = remote.executor.messages[0]
    assert (message.message_id, message.metadata["skillId"]) == (task["task_id"], name)
    assert all(headers["x-key"] == CREDENTIALS["X-Key"] for headers, _ in remote.requests)


def test_failures_questions_and_lost_answers(api, admin, name, add_remote):
    remote = add_remote(admin)
    failed, asked = api.run(name, {"do": "fail"}), api.run(name, {"do": "ask"})
    assert failed["status"] == "failed" and "no such order" in failed["error"]
    assert asked["reason"] == "outcome_unknown" and "which order?" in asked["error"]
    remote.intercept = answering(b"SendMessage", 200, "<html>")
    assert api.run(name)["reason"] == "outcome_unknown"
    remote.stop()
    task = api.submit(name)
    assert wait_for(lambda: [each["outcome"] for each in api.task(task)["attempts"] if each["outcome"]])[0] == "refused"
    assert not api.ok("POST", f"/tasks/{task['task_id']}/cancel")["effect_possible"]


def test_cancellation_is_passed_on(api, admin, name, add_remote):
    remote = add_remote(admin)
    task = accepted(api, name)
    api.ok("POST", f"/tasks/{task['task_id']}/cancel")
    wait_for(lambda: api.task(task)["attempts"][0]["finished_at"])
    assert len(remote.executor.cancelled) == 1 and api.task(task)["status"] == "cancelled"


def test_a_long_task_outlives_its_worker_and_its_wait_is_extended(new_stack, new_agent, name, add_remote):
    proxy = new_agent()

    stack = new_stack(env={"HTTP_PROXY": proxy.url, "ALL_PROXY": proxy.url, "NO_PROXY": ""})
    admin = stack.key("admin", admin=True)
    remote = add_remote(admin)
    admin.ok("PUT", f"/capabilities/{name}", {"receipt_timeout_ms": 20_000})
    task = accepted(admin, name)
    expires_at = Slot.objects.get().expires_at
    stack.workers[0].kill()
    stack.add_worker()
    wait_for(lambda: Slot.objects.get().expires_at > expires_at)
    remote.executor.finish.set()
    assert admin.wait_status(task, "succeeded")["result"] == {"echo": {"do": "linger"}}
    assert len(remote.executor.messages) == 1 and not proxy.deliveries


def test_credentials_never_go_to_another_server_that_a_card_names(api, admin, name, serve):
    other = serve(lambda url: a2a_application(url, name, Executor()))
    card = serve(lambda url: a2a_application(other.url, name, Executor()))
    profile = {"agent_id": name, "kind": "a2a", "endpoint": card.url}
    refused = admin.post("/agents/external", json=profile | {"credentials": CREDENTIALS})
    assert refused.status_code == 422 and "another server" in refused.text and not other.requests
    admin.ok("POST", "/agents/external", profile)
    assert api.run(name)["status"] == "succeeded" and other.requests


@pytest.mark.parametrize("transport", [a2a, mcp])
async def test_the_guard_judges_the_address_that_a_name_resolves_to(serve, name, transport):
    served = serve(lambda url: a2a_application(url, name, Executor()))
    with override_settings(REACH_HOST="0.0.0.0", REACH_ENDPOINT_ALLOW=[]), pytest.raises(OSError) as refusal:
        await transport.inspect(served.url.replace("127.0.0.1", "localhost"), {})
    await client.close()
    assert "loopback" in str(refusal.value.__cause__ or refusal.value) and not served.requests
