import os
import signal
import subprocess
import sys

from django.conf import settings
from playwright.sync_api import expect

from dispatch.models import Routing
from dispatch.services.users import setup_link
from tests.support import free_port


def test_from_the_setup_link_to_a_first_task_with_the_commands_shown(new_stack, visit, tmp_path):
    stack = new_stack()
    page = visit(link := setup_link(), role=None, on=stack)
    page.get_by_label("Username").fill("first")
    page.get_by_label("Password").fill("a long enough phrase")
    page.get_by_role("button", name="Create and sign in").click()
    expect(page.locator("#first-steps pre")).to_have_count(3)
    assert setup_link() is None
    assert page.request.get(link).status == 403
    for path in page.locator(".rail nav a").evaluate_all("links => links.map(link => link.href)"):
        assert page.request.get(path).status == 200, path

    commands = "\n".join(page.locator("#first-steps pre").all_inner_texts()).replace("9000", str(free_port()))
    script = f'reach() {{ "{sys.executable}" "{settings.BASE_DIR}/manage.py" "$@"; }}\n{commands}'
    with (tmp_path / "out").open("w") as out:
        shell = subprocess.Popen(["bash", "-c", script], env=stack.env, stdout=out, stderr=out, process_group=0)
    try:
        shell.wait(60)
    finally:
        os.killpg(shell.pid, signal.SIGKILL)  # the agent, which runs in the background
    assert '"result":"Hello!"' in (tmp_path / "out").read_text()

    expect(page.locator("#totals div", has_text="Success rate").locator("dd")).to_have_text("100%")
    expect(page.locator(".chart canvas")).to_have_count(3)
    expect(page.locator(".calls")).to_contain_text("first → hello")

    stack.key("typist", call="*").post("/tasks", json={"target_capability": "helo", "payload": {}})
    page.goto("/capabilities/?show=single")
    expect(page.locator("#misses tbody td")).to_have_text(["helo", "hello", "1"])
    page.goto("/system/settings/")
    page.get_by_label("max_depth").fill("4")
    with page.expect_navigation():
        page.get_by_role("button", name="Save").click()
    page.goto("/routing/")
    page.get_by_label("Affinity").fill(".7")
    page.get_by_role("button", name="Save weights").click()
    expect(page.locator("#history")).to_contain_text("Affinity 0.2 → 0.7")
    live = Routing.current().settings
    assert (live.max_depth, live.weights.affinity) == (4, 0.7)

    stack.workers[0].stop()
    page.goto("/")
    expect(page.locator("#attention")).to_contain_text("No worker is running")
