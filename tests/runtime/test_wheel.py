import re
import subprocess
import sys

import httpx
from django.conf import settings

from tests.support import wait_for

REASONS = {"no_agent", "attempts_exhausted", "outcome_unknown", "needs_approval"}


def test_the_demo_runs_from_an_installed_wheel(new_installation, tmp_path):
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-index", "--no-build-isolation"]
    subprocess.run([*pip, "--target", tmp_path, settings.BASE_DIR], check=True)
    # The demo must leave a real installation's database alone.
    installation = new_installation(PYTHONPATH=tmp_path, DATABASE_URL="postgresql:///not-for-the-demo")
    installation.command = [tmp_path / "bin/reach"]
    installation.start("demo")

    with httpx.Client(base_url=installation.url, follow_redirects=True, trust_env=False) as browser:
        overview = browser.get(installation.printed(r"Sign in with this link: (\S+)")[1])
        assert (overview.status_code, overview.url.path) == (200, "/")
        assets = re.findall(r'(?:src|href)="(/static/[^"]+)"', overview.text)
        assert assets and all(browser.get(asset).status_code == 200 for asset in assets)

    del installation.env["DATABASE_URL"]
    installation.env["REACH_DATA_DIR"] += "/demo"
    admin = installation.admin()

    def tasks(**filters):
        return admin.ok("GET", "/tasks", **filters)["items"]

    notified = wait_for(lambda: tasks(capability="customer.notify", status="succeeded"))[0]
    chain = admin.ok("GET", f"/traces/{notified['trace_id']}")["items"]
    assert {task["target_capability"] for task in chain} == {"intent.analyse", "ticket.create", "customer.notify"}
    wait_for(lambda: {task["reason"] for task in tasks(status="manual")} >= REASONS)
    assert wait_for(lambda: tasks(status="failed"))
