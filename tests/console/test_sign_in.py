import httpx
import pytest

from dispatch.rules.problems import Problem
from dispatch.services import users

PASSWORD = "correct horse 电池"


def sign_in(stack, username, password):
    with httpx.Client(base_url=stack.url) as client:
        token = client.get("/login/").cookies["reach_csrf"]
        return client.post("/login/", data={"username": username, "password": password, "csrfmiddlewaretoken": token})


def test_five_wrong_passwords_lock_out_that_name_only(stack, admin, name):
    stack.reach("user", name, "--role", "viewer", "--password-stdin", stdin=f"\ufeff{PASSWORD}\r\n")
    assert sign_in(stack, name, PASSWORD).status_code == 302
    assert [sign_in(stack, name, "wrong").status_code for _ in range(5)] == [200] * 4 + [429]
    assert sign_in(stack, name, PASSWORD).status_code == 429
    assert sign_in(stack, f"{name}-other", "wrong").status_code == 200
    actions = {entry["action"] for entry in admin.ok("GET", "/audit", principal=f"user:{name}")["items"]}
    assert actions == {"user.signed_in", "user.sign_in_failed"}


def test_a_sign_in_link_works_once(stack, name):
    users.save_user("test", name, "viewer")
    link = stack.url + users.sign_in_link(name)
    assert httpx.get(link[:-2] + "/").status_code == 403
    assert "reach_session" in httpx.get(link).cookies
    assert httpx.get(link).status_code == 403


def test_the_last_admin_stays(fresh_db):
    users.save_user("test", "only", "admin")
    with pytest.raises(Problem, match="only admin"):
        users.save_user("test", "only", "viewer")
    with pytest.raises(Problem, match="only admin"):
        users.delete_user("test", "only")


@pytest.mark.parametrize("body", [{"role": "root"}, {"role": "viewer", "password": "short"}, {}])
def test_a_bad_user_is_refused(admin, name, body):
    assert admin.put(f"/users/{name}", json=body).status_code == 422
    assert admin.get(f"/users/{name}").status_code == 404
