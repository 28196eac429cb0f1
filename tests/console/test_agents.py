from playwright.sync_api import expect

from dispatch.models import Agent
from tests.support import Reply


def test_a_heartbeat_going_dead_appears_without_a_reload(visit, api, name):
    api.register(name, [name], heartbeat_interval=300)
    page = visit(f"/agents/?q={name}", "viewer")
    page.evaluate("window.sameDocument = true")
    expect(page.locator("tbody .badge")).to_have_text("Healthy")

    api.register(name, [name], heartbeat_interval=1)
    expect(page.locator("tbody .badge")).to_have_text("Dead")
    assert page.locator(".strip .silences").get_attribute("d")
    assert page.evaluate("window.sameDocument")


def test_draining_keeps_tasks_away_and_removing_forgets_the_agent(visit, api, admin, name, new_agent):
    api.register(name, [name], new_agent().url)
    page = visit(f"/agents/?q={name}")
    page.get_by_role("button", name="Drain").click()
    expect(page.locator("tbody")).to_contain_text("Drained")
    assert api.ok("GET", "/discover", capability=name)["items"] == []
    page.goto(f"/routing/?capability={name}")
    expect(page.locator("#excluded")).to_contain_text("An operator has drained it.")

    page.goto(f"/agents/?q={name}")
    page.get_by_role("button", name=name).click()
    page.get_by_role("button", name="Remove").click()
    expect(page.locator(".toast")).to_have_text(f"{name} is removed.")
    assert not Agent.objects.filter(pk=name).exists()
    entries = admin.ok("GET", "/audit", principal=f"user:{page.user}")["items"]
    assert {"agent.drained", "agent.removed"} <= {entry["action"] for entry in entries}


def test_an_agent_that_beats_but_finishes_nothing_is_flagged(visit, api, name, new_agent):
    api.register(f"{name}-bad", [f"{name}.a"], new_agent(Reply({}, status=500)).url)
    api.register(f"{name}-good", [f"{name}.b"], new_agent().url)
    for _ in range(3):
        api.run(f"{name}.a")
        api.run(f"{name}.b")
    page = visit(f"/agents/?show=fruitless&q={name}", "viewer")
    expect(page.locator("tbody th")).to_have_text([f"{name}-bad"])
