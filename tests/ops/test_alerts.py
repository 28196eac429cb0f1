from datetime import timedelta

import pytest
from django.db.models.functions import Now

from dispatch.models import Alert, Notice, TaskState
from tests.support import Reply, wait_for


@pytest.fixture
def watched(new_stack, webhook):
    """A stack whose alerts go to one webhook, and not to another."""

    def watched(workers):
        stack, pager, other = new_stack(workers=workers), webhook(), webhook()
        admin = stack.key(admin=True)
        admin.ok("PUT", "/channels/pager", {"url": pager.channel, "alerts": True})
        admin.ok("PUT", "/channels/other", {"url": other.channel})
        others.append(other)
        return stack, admin, pager

    others = []
    yield watched
    assert not any(other.deliveries for other in others)


def alerts(admin, **filters):
    return admin.ok("GET", "/alerts", **filters)["items"]


def test_an_outage_raises_one_alert_and_then_the_queue_drains_by_itself(watched, new_agent):
    _, admin, pager = watched(workers=2)
    admin.ok("PUT", "/routing", {"no_agent_timeout_ms": 500, "breaker_pause_seconds": 1})
    admin.ok("PUT", "/capabilities/look", {"side_effect": False})
    agents = [new_agent() for _ in range(3)]
    for number, agent in enumerate(agents):
        admin.register(f"looker-{number}", ["look"], agent.url)
        agent.stop()
    tasks = [admin.submit("look", {"number": number}) for number in range(30)]
    admin.wait_status(tasks[-1], "manual")
    wait_for(lambda: pager.deliveries)
    for agent in agents:
        agent.start()
    for task in tasks:
        admin.wait_status(task, "succeeded")
    wait_for(lambda: len(pager.deliveries) > 1, 40)
    assert [message["title"] for message in pager.deliveries] == [
        "Alert: No live agent (look)",
        "Cleared: No live agent (look)",
    ]
    assert "New in the operator queue" in pager.deliveries[0]["message"]
    (alert,) = alerts(admin)
    assert (alert["rule"], alerts(admin, state="open")) == ("no_live_agent", [])
    assert len(admin.ok("GET", "/audit", action="alert.raised")["items"]) == 1


def test_two_agents_that_call_each_other_are_stopped_with_an_alert(api, admin, name, new_agent):
    refusals = []

    def call(other):
        def reply(delivery):
            child = {"target_capability": other, "payload": {}, "parent_task_id": delivery["task_id"]}
            if (answer := api.post("/tasks", json=child)).is_error:
                refusals.append((delivery["depth"], answer.json()["code"]))
            return {}

        return new_agent(reply).url

    ping, pong = f"{name}.ping", f"{name}.pong"
    api.register(ping, [ping], call(pong))
    api.register(pong, [pong], call(ping))
    root = api.submit(ping)
    (alert,) = wait_for(lambda: alerts(admin, capability=pong))
    assert (alert["findings"], refusals) == ({"chain_limit": "1"}, [(16, "depth_exceeded")])
    assert len(api.ok("GET", f"/traces/{root['trace_id']}")["items"]) == 17
    assert api.get("/alerts").status_code == 403


def test_dead_agents_slow_attempts_breakers_and_old_queue_entries_are_found(api, admin, name, new_agent):
    slow, failing, waiting = (f"{name}.{part}" for part in ("slow", "failing", "waiting"))
    admin.ok("PUT", f"/capabilities/{slow}", {"soft_timeout_ms": 1})
    admin.ok("PUT", f"/capabilities/{failing}", {"side_effect": False, "max_attempts": 9, "backoff_base_ms": 0})
    admin.ok("PUT", f"/capabilities/{waiting}", {"requires_approval": True})
    api.register(slow, [slow], new_agent(Reply(delay=0.05)).url)
    api.register(failing, [failing], new_agent(Reply(status=500)).url)
    api.register(name, [name], new_agent().url, heartbeat_interval=1)
    tasks = [api.submit(capability) for capability in (slow, failing, waiting)]
    TaskState.objects.filter(task__task_id=tasks[-1]["task_id"]).update(since=Now() - timedelta(hours=1))
    expected = {name: "no_live_agent", slow: "soft_timeouts", failing: "breaker_open", waiting: "queue_age"}
    for capability, rule in expected.items():
        wait_for(lambda c=capability, r=rule: any(r in alert["findings"] for alert in alerts(admin, capability=c)))
    for task in tasks[1:]:
        api.post(f"/tasks/{task['task_id']}/cancel")


def test_web_says_when_no_worker_lives_and_repeats_a_message_that_failed(watched):
    stack, admin, pager = watched(workers=0)
    pager.script(Reply(status=503))
    wait_for(lambda: pager.deliveries, 40)
    Notice.objects.update(due_at=Now())
    wait_for(lambda: not Notice.objects.exists())
    assert [message["title"] for message in pager.deliveries] == ["Alert: No live worker (Agent-Reach)"] * 2
    assert [alert["rule"] for alert in alerts(admin, state="open")] == ["no_worker"]
    stack.add_worker()
    wait_for(lambda: Alert.objects.get().quiet_since)
