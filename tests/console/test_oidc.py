import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlencode, urlsplit

import pytest
from playwright.sync_api import expect

from dispatch.services.users import save_user

pytest.importorskip("allauth")


class Provider(BaseHTTPRequestHandler):
    """Signs in whoever `server.claims` describes, without asking."""

    def do_GET(self):
        url, issuer = urlsplit(self.path), self.server.issuer
        if url.path == "/authorize":
            asked = {name: value for name, (value,) in parse_qs(url.query).items()}
            self.send_response(302)
            self.send_header("Location", f"{asked['redirect_uri']}?{urlencode({'code': 'c', 'state': asked['state']})}")
            self.end_headers()
        elif url.path == "/userinfo":
            self.answer({"sub": "1", **self.server.claims})
        else:
            paths = {"authorization": "authorize", "token": "token", "userinfo": "userinfo"}
            self.answer({"issuer": issuer} | {f"{name}_endpoint": f"{issuer}/{path}" for name, path in paths.items()})

    def do_POST(self):
        self.server.exchange = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
        self.answer({"access_token": "t", "token_type": "Bearer"})

    def answer(self, document):
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(document).encode())


@pytest.fixture
def provider():
    with ThreadingHTTPServer(("127.0.0.1", 0), Provider) as server:
        server.issuer = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_only_a_known_user_with_a_verified_address_gets_in(provider, new_stack, visit):
    env = {"REACH_OIDC_ISSUER": provider.issuer, "REACH_OIDC_CLIENT_ID": "reach", "REACH_OIDC_CLIENT_SECRET": "s"}
    stack = new_stack(workers=0, env=env)
    stack.reach("migrate")
    save_user("test", "known@example.com", "operator")

    def sign_in(email, verified):
        provider.claims = {"email": email, "email_verified": verified}
        page = visit("/agents/", role=None, on=stack)
        page.get_by_role("button", name="Use single sign-on").click()
        return page

    expect(sign_in("stranger@example.com", True).locator("main")).to_contain_text("Ask an admin to add you")
    expect(sign_in("known@example.com", False).locator("main")).to_contain_text("has not verified")
    page = sign_in("Known@example.com", True)
    expect(page.locator(".me")).to_have_text("known@example.comOperator")
    assert page.url.endswith("/agents/")
    assert "code_verifier" in provider.exchange
