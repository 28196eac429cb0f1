import csv
import json
from urllib.parse import quote

from playwright.sync_api import expect

from tests.support import Reply, wait_for
from tests.support.parking import BUSY, SILENT, awaiting_approval, park

MARKUP = "\"'><img class=planted src=x>&amp;?#%41"


def late_failure(api, agent, task, error):
    receipt = {"attempt_id": agent.deliveries[-1]["attempt_id"], "status": "failed", "error": error}
    api.post(f"/tasks/{quote(task['task_id'], safe='')}/receipt", json=receipt)


def test_a_click_on_a_value_filters_by_it(visit, api, admin, name):
    awaiting_approval(api, admin, 2, f"{name}.a&b")
    awaiting_approval(api, admin, 41, f"{name}.many")
    page = visit(f"/tasks/?source={name}")
    page.get_by_role("link", name="Next page").click()
    expect(page.locator("[data-row]")).to_have_count(3)

    page.get_by_role("link", name=f"{name}.a&b").first.click()
    expect(page).to_have_url(f"/tasks/?source={name}&capability={name}.a%26b")
    expect(page.locator("[data-row]")).to_have_count(2)

    page.get_by_label("Until (UTC)").fill("2020-01-01T00:00")
    page.get_by_role("button", name="Filter").click()
    expect(page.locator(".empty")).to_contain_text("Nothing matches")
    for query in ("status=lost", "since=yesterday", "cursor=-1", "until=0001-01-01T00:00", "source=a%0Ab"):
        assert page.request.get(f"/tasks/?{query}").status == 422, query


def test_a_task_shows_its_timeline_attempts_and_exact_json(visit, api, admin, new_agent, name):
    agent = new_agent()
    agent.script(BUSY)
    api.register(name, [name], agent.url)
    admin.ok("PUT", f"/capabilities/{name}", {"backoff_base_ms": 200, "backoff_cap_ms": 200})
    payload = '{"z": 12345678901234567890123, "a": 1.10}'
    task = api.post("/tasks?wait=20", content=f'{{"target_capability": "{name}", "payload": {payload}}}').json()

    page = visit(f"/tasks/{task['task_id']}/", "operator")
    steps = ["Waiting", "Attempt 1", "Backoff", "Waiting", "Attempt 2"]
    expect(page.locator("#timeline th")).to_contain_text(steps)
    expect(page.locator("#timeline tr", has_text="Backoff")).to_contain_text("200 ms")
    expect(page.locator("#attempt-1")).to_contain_text("The order system is busy.")
    expect(page.locator("#attempt-1 tbody tr")).to_contain_text([f"{name} chosen 90.0"])
    expect(page.locator("#payload pre")).to_have_text('{ "z": 12345678901234567890123, "a": 1.10 }')
    assert page.request.get(f"/tasks/{task['task_id']}/json/?part=payload").text() == payload


def test_a_task_says_why_it_waits_and_can_be_cancelled(visit, api, admin, name):
    admin.ok("PUT", f"/capabilities/{name}", {"paused": True})
    task = api.submit(name)
    page = visit(f"/tasks/{task['task_id']}/", "operator")
    expect(page.locator("#standing")).to_contain_text(f"{name} is paused")
    admin.ok("PUT", f"/capabilities/{name}", {"paused": False})
    expect(page.locator("#standing")).to_contain_text("No live agent")

    page.get_by_role("button", name="Cancel task").click()
    api.wait_status(task, "cancelled")


def test_a_trace_is_a_tree_that_one_button_stops(visit, api, admin, name):
    for step in "abcd":
        admin.ok("PUT", f"/capabilities/{name}.{step}", {"paused": True})
    root = api.submit(f"{name}.a", trace_id=f"{name}/stop/")
    child = api.submit(f"{name}.b", parent_task_id=root["task_id"])
    api.submit(f"{name}.d", parent_task_id=root["task_id"])
    grandchild = api.submit(f"{name}.c", parent_task_id=child["task_id"])
    stranger = api.submit(f"{name}.a")

    page = visit(f"/tasks/{grandchild['task_id']}/", "operator")
    page.get_by_role("link", name=f"{name}/stop/").click()
    expect(page.locator("[data-row] a")).to_have_text([f"{name}.{step}" for step in "abcd"])
    page.get_by_role("button", name="Stop the trace").click()

    expect(page.locator("[data-row] .badge")).to_have_text(["Cancelled"] * 4)
    assert api.task(stranger)["status"] == "pending"


def test_markup_in_any_field_stays_text(visit, api, admin, new_agent, name):
    agent, text = new_agent(), name + MARKUP
    api.register(text, [text], agent.url)
    admin.ok("PUT", f"/capabilities/{quote(text)}", {"max_attempts": 1})
    agent.script(Reply({"error": MARKUP}, status=500))
    fields = dict.fromkeys(("task_id", "trace_id", "business_key", "source"), text)
    task = api.run(text, {MARKUP: f"</textarea>{MARKUP}"}, context={"a": MARKUP}, metadata={"a": MARKUP}, **fields)
    late_failure(api, agent, task, MARKUP)
    job = admin.ok("POST", "/bulk", {"action": "retry", "note": MARKUP, "filter": {"capability": text}})
    wait_for(lambda: admin.ok("GET", f"/bulk/{job['id']}")["skipped"])

    page, quoted = visit("/queue/bulk/", "operator"), quote(text)
    lists = (f"/{path}/?capability={quoted}" for path in ("tasks", "queue", "audit", "queue/bulk/new"))
    dialogs = (f"/tasks/{quoted}/dialog/?choice={choice}" for choice in ("retry", "edit", "reroute"))
    for path in (*lists, *dialogs, f"/queue/bulk/{job['id']}/", f"/traces/{quoted}/", f"/tasks/{quoted}/"):
        page.goto(path)
        expect(page.locator("body")).to_contain_text(text)
        assert page.locator(".planted").count() == 0, path

    page.goto(f"/queue/?capability={quoted}")
    page.get_by_role("button", name="Claim").click()
    expect(page.locator("#inbox")).to_contain_text(page.user)


def test_a_viewer_sees_no_content_and_can_change_nothing(visit, api, admin, new_agent, name):
    agent, hidden = new_agent(), {"about": "marmalade"}
    unknown = park(api, admin, agent, SILENT, hidden, context=hidden, metadata=hidden, trace_id=name)
    late_failure(api, agent, unknown, "marmalade")
    busy = Reply({"error": "marmalade", "retryable": True}, status=500)
    exhausted, answered = (park(api, admin, agent, busy, hidden, trace_id=name) for _ in range(2))
    order = {"action": "complete", "task_ids": [answered["task_id"]], "result": hidden, "note": "marmalade"}
    job = admin.ok("POST", "/bulk", order)
    api.wait_status(answered, "succeeded")

    viewer, operator = visit(f"/queue/?capability={name}", "viewer"), visit("/account/", "operator")
    of_tasks = [f"/tasks/{task['task_id']}/" for task in (unknown, exhausted, answered)]
    for path in (*of_tasks, f"/queue/?capability={name}", f"/audit/?trace_id={name}", f"/queue/bulk/{job['id']}/"):
        assert "marmalade" in operator.request.get(path).text(), path
        for headers in ({}, {"X-Live": "1"}):
            seen = viewer.request.get(path, headers=headers)
            assert seen.ok and "marmalade" not in seen.text() and "hx-post" not in seen.text(), path
    for path in (f"{of_tasks[0]}json/", f"{of_tasks[0]}dialog/", "/audit/export/"):
        assert viewer.request.get(path).status == 403

    token = viewer.locator("[name=csrfmiddlewaretoken]").first.input_value()
    form = {"csrfmiddlewaretoken": token, "choice": "cancel", "trace_id": name, "filter.trace_id": name}
    for path in (f"{of_tasks[1]}resolve/", "/stop-trace/", "/queue/bulk/start/", f"/queue/bulk/{job['id']}/stop/"):
        assert "needs the Operator role" in viewer.request.post(path, form=form).text()
    assert api.task(exhausted)["status"] == "manual"


def test_the_audit_log_exports_what_is_filtered(visit, api, admin, name):
    task_ids = awaiting_approval(api, admin, 45)
    page = visit(f"/audit/?capability={name}", "operator")
    page.get_by_role("link", name="task.accepted").first.click()
    page.get_by_role("link", name="Next page").click()
    expect(page.locator("[data-row]")).to_have_count(5)

    for label, read in (("Export CSV", csv.DictReader), ("Export JSON Lines", lambda lines: map(json.loads, lines))):
        with page.expect_download() as download:
            page.get_by_role("link", name=label).click()
        lines = download.value.path().read_text("utf-8-sig").splitlines()
        assert sorted(entry["task_id"] for entry in read(lines)) == sorted(task_ids)
