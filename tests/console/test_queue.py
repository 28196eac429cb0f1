import re

from playwright.sync_api import expect

from dispatch.models import TaskState
from tests.support import wait_for
from tests.support.parking import SILENT, awaiting_approval, park, submit_many


def choose(page, label):
    """Opens the first task's dialog on one of its tabs."""
    page.get_by_role("button", name="Resolve…").first.click()
    tab = page.locator("#modal .choices").get_by_role("button", name=label, exact=True)
    with page.expect_response(re.compile("/dialog/")):
        tab.evaluate("tab => { tab.closest('dialog').querySelector('form').id = 'old'; tab.click() }")
    expect(page.locator("#old")).to_have_count(0)
    return page.locator("#modal")


def send(page):
    page.locator("#modal [type=submit]").click()


def test_of_two_operators_who_race_for_a_task_one_wins(visit, api, admin, new_agent, name):
    agent = new_agent()
    task = park(api, admin, agent)
    first, second = (visit(f"/queue/?capability={name}", "operator") for _ in range(2))
    choose(first, "Retry"), choose(second, "Retry")

    # The first retry fails too, so the task is back in the queue, and only its revision tells that it has moved.
    agent.script(SILENT)
    send(first)
    wait_for(lambda: api.task(task)["reason"] == "outcome_unknown")
    send(second)

    expect(second.locator("#modal [role=alert]")).to_contain_text("has changed since you looked")
    assert len(agent.deliveries) == 2
    retries = admin.ok("GET", "/audit", task_id=task["task_id"], action="operator.retry")["items"]
    assert [entry["principal"] for entry in retries] == [f"user:{first.user}"]


def test_a_claim_shows_to_others_until_it_is_released(visit, api, admin, name):
    (task_id,) = awaiting_approval(api, admin, 1)
    owner, other = (visit(f"/queue/?capability={name}", "operator") for _ in range(2))

    owner.get_by_role("button", name="Claim").click()
    expect(other.locator("#inbox")).to_contain_text(owner.user)
    expect(other.get_by_role("button", name="Resolve…")).to_be_disabled()

    other.get_by_role("button", name="Release").click()
    expect(owner.get_by_role("button", name="Claim")).to_be_visible()
    assert api.task(task_id)["claimed_by"] is None


def test_an_edited_payload_is_checked_and_arrives_exactly(visit, api, admin, new_agent, name):
    agent = new_agent()
    schema = {"type": "object", "properties": {"amount": {"type": "integer"}}}
    task = park(api, admin, agent, payload={"amount": 1}, policy={"input_schema": schema})
    page = visit(f"/queue/?capability={name}", "operator")
    expect(page.locator("#causes")).to_contain_text("The order system is busy.")
    editor = choose(page, "Edit payload").get_by_label("Payload (JSON)")

    for typed, complaint in (('{"amount": 1,}', "not valid JSON"), ('{"amount": "ten"}', "amount")):
        editor.fill(typed)
        send(page)
        expect(page.locator("#modal [role=alert]")).to_contain_text(complaint)
        expect(editor).to_have_value(typed)
    editor.fill('{\n "rate": 1.10,\n "amount": 12345678901234567890123, "备注": "好 的"\n}')
    send(page)

    api.wait_status(task, "succeeded")
    assert '{"rate":1.10,"amount":12345678901234567890123,"备注":"好 的"}'.encode() in agent.deliveries[-1].raw


def test_reroute_keeps_to_the_callers_allow_list(visit, api, admin, new_agent, name):
    task, other = park(api, admin, new_agent()), new_agent()
    api.register(f"{name}-other", [f"{name}.other"], other.url)
    admin.ok("PUT", f"/capabilities/closed-{name}", {})
    page = visit(f"/queue/?capability={name}", "operator")
    target = choose(page, "Reroute").get_by_label("Capability")

    target.fill(f"closed-{name}")
    send(page)
    expect(page.locator("#modal [role=alert]")).to_contain_text(f"closed-{name}")
    target.fill(f"{name}.other")
    send(page)

    assert api.wait_status(task, "succeeded")["agent_id"] == f"{name}-other"


def test_answer_by_hand(visit, api, admin, new_agent, name):
    task = park(api, admin, new_agent())
    page = visit(f"/queue/?capability={name}", "operator")
    choose(page, "Answer by hand").get_by_label("Result (JSON)").fill('{"ticket": "T-1"}')
    send(page)
    assert api.wait_status(task, "succeeded")["result"] == {"ticket": "T-1"}


def test_fail_and_then_replay(visit, api, admin, new_agent):
    task = park(api, admin, new_agent())
    page = visit(f"/tasks/{task['task_id']}/", "operator")
    choose(page, "Fail").get_by_label("Note").fill("The order is void.")
    send(page)
    assert api.wait_status(task, "failed")["error"] == "The order is void."

    page.get_by_role("button", name="Replay…").click()
    send(page)
    expect(page.locator("#facts")).to_contain_text(f"Replay of{task['task_id']}")
    expect(page.locator("#standing")).to_contain_text("Succeeded")


def test_approve_and_deny(visit, api, admin, new_agent, name):
    api.register(name, [name], new_agent().url)
    older, newer = awaiting_approval(api, admin, 2)
    page = visit(f"/queue/?capability={name}", "operator")
    for label, left in (("Approve", 1), ("Deny", 0)):
        choose(page, label)
        with page.expect_navigation():
            send(page)
        expect(page.locator("#inbox [data-row]")).to_have_count(left)
    api.wait_status(older, "succeeded")
    assert api.task(newer)["reason"] == "denied"


def test_an_unknown_outcome_is_retried_only_with_confirmation(visit, api, admin, new_agent, name):
    task = park(api, admin, new_agent(), SILENT)
    page = visit(f"/queue/?capability={name}", "operator")
    dialog = choose(page, "Retry")
    expect(dialog).to_contain_text(f"{name}-agent may already have carried it out")

    box = dialog.get_by_label("I have checked")
    box.evaluate("box => box.required = false")
    send(page)
    expect(dialog.get_by_role("alert")).to_contain_text("may already have carried this out")
    assert api.task(task)["status"] == "manual"

    box.check()
    send(page)
    assert api.wait_status(task, "retry")["reason"] == "held"


def test_a_bulk_action_on_selected_rows_leaves_the_others(visit, api, admin, name):
    first, second, third = awaiting_approval(api, admin, 3)
    page = visit(f"/queue/?capability={name}&reason=needs_approval", "operator")
    for task_id in (first, third):
        page.get_by_label(f"Select {task_id}").check()
    page.get_by_role("button", name="Act on selected…").click()
    page.locator("#choice-deny").click()
    page.locator("#modal [type=submit]", has_text="Deny").click()

    expect(page.locator("#done")).to_have_text("2")
    assert [api.task(task_id)["status"] for task_id in (first, second, third)] == ["failed", "manual", "failed"]


def test_five_thousand_tasks_are_retried_in_bulk(visit, new_stack, new_agent):
    stack, agent = new_stack(), new_agent()
    admin = stack.key("shop", admin=True)
    admin.ok("PUT", "/routing", {"auto_resume_max_age_seconds": 0})
    risky = park(admin, admin, new_agent(), SILENT, capability="refund")
    admin.ok("PUT", "/capabilities/ship", {"no_agent_timeout_ms": 0})
    task_ids = submit_many(admin, "ship", 5000)
    wait_for(lambda: TaskState.objects.filter(status="manual").count() == 5001, 90)
    admin.register("shipper", ["ship"], agent.url, max_concurrency=200)

    page = visit("/queue/", "operator", on=stack)
    expect(page.locator("#cause-no_agent-ship")).to_contain_text("5,000")
    page.get_by_role("button", name="Act on all matching…").click()
    send(page)

    expect(page.locator("#progress")).to_contain_text("Finished", timeout=90_000)
    expect(page.locator("#done")).to_have_text("5,000")
    expect(page.locator("#skipped")).to_have_text("1")
    expect(page.get_by_role("link", name=risky["task_id"])).to_be_visible()
    wait_for(lambda: TaskState.objects.filter(status="succeeded").count() == 5000, 90)
    assert sorted(agent.task_ids) == sorted(task_ids)
    assert admin.task(risky)["status"] == "manual"
