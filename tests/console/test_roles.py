"""Every registered route, so that a new one cannot be forgotten."""

import re

import httpx
import pytest

from dispatch.console import urls  # noqa: F401  (registers the routes)
from dispatch.console.views import routes
from dispatch.services.users import ROLES, save_user, sign_in_link


@pytest.fixture
def session(stack, name):
    def session(role):
        client = httpx.Client(base_url=stack.url, headers={"HX-Request": "true"})
        client.headers["X-CSRFToken"] = client.get("/login/").cookies["reach_csrf"]
        if role:
            client.get(sign_in_link(save_user("test", f"{name}-{role}", role).username))
            client.headers["X-CSRFToken"] = client.cookies["reach_csrf"]
        return client

    return session


def path_of(route):
    return "/" + re.sub(r"<[^>]+>", "987654321", route.pattern)


def test_a_viewer_can_change_nothing_but_their_password():
    assert [route.view.__name__ for route in routes if route.method == "POST" and route.role == "viewer"] == [
        "change_password"
    ]


def test_route_names_and_paths_are_unique():
    assert len({route.view.__name__ for route in routes}) == len({route.pattern for route in routes}) == len(routes)


@pytest.mark.parametrize("role", ["viewer", "operator"])
def test_a_route_refuses_lower_roles_and_audits_it(session, admin, name, role):
    client = session(role)
    beyond = [route for route in routes if ROLES.index(route.role) > ROLES.index(role)]
    assert {client.request(route.method, path_of(route)).status_code for route in beyond} == {403}
    denials = admin.ok("GET", "/audit", principal=f"user:{name}-{role}", action="console.denied")["items"]
    assert len(denials) == len(beyond)


def test_without_a_session_every_route_leads_to_sign_in(session):
    client = session(None)
    assert {client.request(route.method, path_of(route)).headers["HX-Redirect"] for route in routes} == {
        "/login/?next=/"
    }


def test_an_action_needs_a_post_with_the_csrf_token(session):
    client = session("admin")
    del client.headers["X-CSRFToken"]
    paths = [path_of(route) for route in routes if route.method == "POST"]
    assert {client.post(path).status_code for path in paths} == {403}
    assert {client.get(path).status_code for path in paths} == {405}


def test_unknown_ids_and_odd_input_are_no_server_errors(session):
    client = session("admin")
    for text in ("\0", "-1", "9" * 30, "é<'\"%s"):
        fields = dict.fromkeys(("id", "name", "q", "cursor", "capability", "show", "period", "scope", "since"), text)
        for route in routes:
            sent = {"params" if route.method == "GET" else "data": fields}
            if text == "\0" or route.method == "GET":
                assert client.request(route.method, path_of(route), **sent).status_code < 500, (route.pattern, text)
