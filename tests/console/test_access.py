from urllib.parse import urlsplit

import httpx
from playwright.sync_api import expect

from dispatch.services.users import find_user
from tests.support import wait_for


def status_with(stack, key):
    return httpx.get(f"{stack.url}/api/v1/capabilities", headers={"Authorization": f"Bearer {key}"}).status_code


def take_secret(page):
    secret = page.locator("#modal pre").inner_text()
    with page.expect_navigation():
        page.get_by_role("button", name="Done").click()
    assert secret not in page.content()
    return secret


def test_a_key_is_shown_once_rotated_and_revoked(visit, stack, admin, name):
    page = visit(f"/access/?q={name}")
    page.get_by_role("button", name="Add a principal").click()
    page.locator("#modal").get_by_label("Name").fill(name)
    page.get_by_label("May call").fill("ticket.*, 摘要")
    page.get_by_role("button", name="Save").click()
    page.get_by_role("button", name="New key").click()
    page.get_by_role("button", name="Make the key").click()
    first = take_secret(page)
    assert admin.ok("GET", f"/principals/{name}")["call"] == ["ticket.*", "摘要"]

    page.get_by_role("button", name="Rotate").click()
    page.get_by_role("button", name="Make the key").click()
    second = take_secret(page)
    assert (status_with(stack, first), status_with(stack, second)) == (200, 200)
    expect(page.locator("tbody form").first).to_contain_text("expires in 59m")

    page.get_by_role("button", name="Revoke").first.click()
    expect(page.locator("tbody form")).to_have_count(1)
    assert (status_with(stack, first), status_with(stack, second)) == (401, 200)


def test_rotating_without_grace_ends_the_old_key(stack, api, admin, name):
    (old,) = admin.ok("GET", f"/principals/{name}")["keys"]
    new = admin.ok("POST", f"/principals/{name}/keys/{old['id']}/rotate", {"grace_seconds": 0})
    wait_for(lambda: status_with(stack, api.key) == 401)
    assert status_with(stack, new["key"]) == 200


def test_a_changed_role_holds_at_once_and_a_removed_user_is_signed_out(visit, admin):
    page = visit("/agents/")
    assert page.request.get("/access/").status == 200
    admin.ok("PUT", "/users/another-admin", {"role": "admin"})
    admin.ok("PUT", f"/users/{page.user}", {"role": "viewer"})
    assert page.request.get("/access/").status == 403
    admin.ok("DELETE", f"/users/{page.user}")
    page.wait_for_url("**/login/?next=/agents/")


def test_a_new_user_comes_in_by_link_and_sets_a_password(visit, name):
    page = visit(f"/access/users/?q={name}")
    page.get_by_role("button", name="Add a user").click()
    page.locator("#modal").get_by_label("Name").fill(name)
    page.get_by_role("button", name="Save").click()
    page.get_by_role("button", name="Sign-in link").click()
    newcomer = visit(urlsplit(take_secret(page)).path, role=None)
    newcomer.get_by_role("link", name=f"{name} Viewer").click()
    newcomer.get_by_label("New password").fill("a long enough phrase")
    newcomer.get_by_role("button", name="Save").click()
    expect(newcomer.get_by_label("Current password")).to_be_visible()
    assert find_user(name).check_password("a long enough phrase")
