from django.utils import timezone
from playwright.sync_api import expect

from dispatch.models import Agent, Alert, Channel


def test_adding_and_editing_a_tool(visit, api, name, new_agent):
    tool, page = new_agent({"code": 0}), visit("/agents/new/")
    typed = {"agent_id": name, "endpoint": tool.url, "skills": name, "credentials": "X-Key: never-shown"}
    for field, text in (typed | {"success_field": "code", "success_value": "ok"}).items():
        page.fill(f"[name={field}]", text)
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("must be JSON")).to_be_visible()
    page.fill("[name=success_value]", "0")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text(f"{name} is saved.")).to_be_visible()
    page.goto(f"/agents/new/?id={name}")
    assert "never-shown" not in page.content()
    page.get_by_label("Probe", exact=True).uncheck()
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text(f"{name} is saved.")).to_be_visible()
    assert Agent.objects.get(pk=name).options == {"success": {"field": "code", "equals": 0}}
    assert api.run(name)["status"] == "succeeded"
    assert tool.deliveries[0].headers["X-Key"] == "never-shown"


def test_a_channel_is_added_tested_and_removed(visit, name, webhook):
    receiver, page = webhook(), visit("/channels/")
    page.get_by_role("button", name="Add a channel").click()
    page.get_by_label("Name").fill(name)
    page.get_by_label("Apprise URL").fill(receiver.channel)
    page.locator("#modal").get_by_role("button", name="Save").click()
    page.locator(f"#channel-{name}").get_by_role("button", name="Send a test").click()
    expect(page.get_by_text("The test message is sent.")).to_be_visible()
    assert "Agent-Reach test" in [message["title"] for message in receiver.deliveries]
    assert "hook-secret-path" not in page.content()
    page.locator(f"#channel-{name}").get_by_role("button", name="Remove").click()
    expect(page.get_by_text(f"{name} is removed.")).to_be_visible()
    assert not Channel.objects.filter(name=name).exists()


def test_an_alert_shows_and_leads_to_the_queue(visit, name):
    page = visit("/alerts/", role="viewer")
    alert = Alert.objects.create(
        capability=f"<{name}>", rule="queue_age", findings={"queue_age": "16 min"}, opened_at=timezone.now()
    )
    row = page.locator(f"#alert-{alert.pk}")
    expect(row).to_contain_text(f"<{name}>")
    expect(row.get_by_role("link")).to_have_attribute("href", f"/queue/?capability=%3C{name}%3E")


def test_configuration_is_previewed_before_it_is_applied(visit, admin, name):
    page = visit("/system/configuration/")
    page.fill("textarea", f"timeouts:\n  {name}: 70")
    page.get_by_role("button", name="Preview the changes").click()
    expect(page.get_by_text(f"capabilities.{name}: created")).to_be_visible()
    assert admin.get(f"/capabilities/{name}").status_code == 404
    page.get_by_role("button", name="Apply").click()
    expect(page.get_by_role("heading", name="Applied")).to_be_visible()
    assert admin.ok("GET", f"/capabilities/{name}")["timeout_ms"] == 70
