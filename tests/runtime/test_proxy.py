"""The service behind nginx with TLS, configured exactly as docs/operations.md says."""

import os
import re
import shutil
import ssl

import httpx
import pytest
from django.conf import settings

from reach_site.child import Child
from tests.support import free_port, wait_for
from tests.support.certificates import make_certificate

NGINX = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
PASSWORD = "correct horse battery staple"


def start_nginx(folder, port, upstream):
    make_certificate(folder)
    site = re.search(r"```nginx\n(.*?)```", (settings.BASE_DIR / "docs/operations.md").read_text(), re.DOTALL)[1]
    site = site.replace("listen 443", f"listen 127.0.0.1:{port}").replace("/etc/ssl/reach", str(folder))
    site = site.replace("127.0.0.1:8080", upstream.removeprefix("http://"))
    scratch = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid nginx.pid; events {{}} http {{ access_log off; {scratch} {site} }}"
    )
    return Child("nginx", [NGINX, "-p", folder, "-c", "nginx.conf", "-e", "stderr"], log=folder / "nginx.log")


def test_the_deployment_checks_pass_for_an_https_address(new_installation):
    installation = new_installation(REACH_PUBLIC_URL="https://reach.example.com")
    checked = installation.reach("check", "--deploy", "--fail-level", "WARNING")
    assert checked.returncode == 0, checked.stderr


@pytest.mark.skipif(not NGINX, reason="needs nginx")
def test_tasks_and_sign_in_work_behind_nginx(new_stack, new_agent, tmp_path):
    port = free_port()
    public = f"https://localhost:{port}"
    stack = new_stack(env={"REACH_PUBLIC_URL": public})
    admin = stack.key(admin=True)
    admin.register("measure", ["measure"], new_agent(lambda delivery: {"size": len(delivery["payload"]["text"])}).url)
    assert stack.reach("user", "admin", "--role", "admin", "--password-stdin", stdin=PASSWORD).returncode == 0

    with start_nginx(tmp_path, port, stack.url) as nginx:
        wait_for(lambda: (tmp_path / "nginx.pid").exists() or not nginx.alive)
        assert nginx.alive, nginx.output()
        trust = ssl.create_default_context(cafile=tmp_path / "reach.pem")
        with httpx.Client(base_url=public, verify=trust, trust_env=False, timeout=30) as client:
            task = {"target_capability": "measure", "payload": {"text": "x" * 1_000_000}}
            done = client.post("/api/v1/tasks?wait=20", json=task, headers=admin.headers)
            assert done.json()["result"] == {"size": 1_000_000}
            assert client.post("/api/v1/blobs", content=b"x" * 2**22, headers=admin.headers).is_success

            token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', client.get("/login/").text)[1]
            form = {"username": "admin", "password": PASSWORD, "csrfmiddlewaretoken": token}
            assert client.post("/login/", data=form, headers={"Origin": public}).status_code == 302
            assert all(cookie.secure for cookie in client.cookies.jar)
            overview = client.get("/")
            assert overview.status_code == 200 and "max-age" in overview.headers["Strict-Transport-Security"]
            assert client.get("/", headers={"Host": "other.example.com"}).status_code == 400

    assert httpx.get(f"{stack.url}/login/", trust_env=False).headers["Location"] == f"{public}/login/"
