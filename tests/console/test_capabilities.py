from playwright.sync_api import expect

from dispatch.models import Capability

SCHEMA = {"type": "object", "properties": {"order": {"type": "integer"}}, "required": ["order"]}


def test_the_editor_overrides_only_what_was_edited(visit, api, name):
    api.register(name, [name], capabilities=[{"name": name, "input_schema": SCHEMA, "timeout_ms": 1234}])
    page = visit(f"/capabilities/{name}/")
    expect(page.get_by_label("timeout_ms", exact=True)).to_have_attribute("placeholder", "1234")
    page.get_by_label("rate_limit.qps").fill("2.5")
    page.get_by_label("side_effect").select_option("false")
    page.get_by_label("redact").fill("姓名，address")
    page.get_by_label("version_schemas").fill("{oops")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("alert")).to_contain_text("version_schemas: This is not valid JSON")
    page.get_by_label("version_schemas").fill("")
    page.get_by_role("button", name="Save").click()
    expect(page.locator(".toast")).to_be_visible()
    overrides = {"rate_limit": {"qps": 2.5}, "side_effect": False, "redact": ["姓名", "address"]}
    assert Capability.objects.get(name=name).overrides == overrides

    page.get_by_label("rate_limit.qps").fill("")
    with page.expect_navigation():
        page.get_by_role("button", name="Save").click()
    assert Capability.objects.get(name=name).overrides.keys() == {"side_effect", "redact"}


def test_a_test_task_is_checked_and_waits_out_a_pause(visit, api, name, new_agent):
    agent = new_agent()
    api.register(name, [name], agent.url, capabilities=[{"name": name, "input_schema": SCHEMA}])
    page = visit(f"/capabilities/{name}/")
    page.get_by_role("button", name="Pause").click()
    expect(page.get_by_role("button", name="Resume")).to_be_visible()
    page.get_by_role("button", name="Send a test task").click()
    page.get_by_label("Send as").select_option(name)
    page.get_by_label("Payload").fill('{"order": "seven"}')
    page.get_by_role("button", name="Send", exact=True).click()
    expect(page.get_by_role("alert")).to_contain_text("order")
    page.get_by_label("Payload").fill('{"order": 12345678901234567890123}')
    page.get_by_role("button", name="Send", exact=True).click()
    page.wait_for_url("**/tasks/*/")
    task_id = page.url.split("/")[-2]
    assert api.task(task_id)["status"] == "pending"

    page.goto(f"/capabilities/{name}/")
    expect(page.locator("#totals div", has_text="Waiting").locator("dd")).to_have_text("1")
    page.get_by_role("button", name="Resume").click()
    assert api.wait_status(task_id, "succeeded")["result"] == {"echo": {"order": 12345678901234567890123}}
