from playwright.sync_api import expect


def test_refresh_holds_while_text_is_selected_and_shows_a_lost_connection(visit, api, name):
    api.register(f"{name}-1", [name])
    page = visit(f"/agents/?q={name}", "viewer")
    page.evaluate("getSelection().selectAllChildren(document.querySelector('tbody'))")
    expect(page.locator("#freshness")).to_contain_text("Held")
    api.register(f"{name}-2", [name])
    expect(page.locator("#freshness")).to_contain_text("2s ago")
    assert page.locator("tbody tr").count() == 1

    page.evaluate("getSelection().removeAllRanges()")
    expect(page.locator("tbody tr")).to_have_count(2)
    page.context.set_offline(True)
    expect(page.locator("#freshness")).to_contain_text("Connection lost")
    page.context.set_offline(False)
    expect(page.locator("#freshness")).to_have_text("Live")


def test_the_keyboard_alone_gets_around(visit, api, name):
    api.register(name, [f"{name}.a", f"{name}.b"])
    page = visit(f"/capabilities/?q={name}", "viewer")
    expect(page.locator("#capabilities tbody tr")).to_have_count(2)
    for key in ("j", "j", "Enter"):
        page.keyboard.press(key)
    page.wait_for_url(f"**/capabilities/{name}.b/")
    page.keyboard.type("gs")
    page.wait_for_url("**/system/")
    page.keyboard.press("?")
    expect(page.get_by_role("dialog")).to_contain_text("Next and previous row")
    page.keyboard.press("Escape")
    page.keyboard.type(f"/{name}.a\n")
    page.wait_for_url(f"**/capabilities/{name}.a/")
