import shutil
import uuid

import pytest
from playwright.sync_api import expect, sync_playwright

from dispatch.services.users import save_user, sign_in_link

expect.set_options(timeout=15_000)


@pytest.fixture(scope="module")
def browser():
    """For one module only: while Playwright runs, this thread has an event loop, and `asyncio.run` refuses."""
    with pytest.MonkeyPatch.context() as patch, sync_playwright() as playwright:
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
        program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
        if not program and not shutil.which(playwright.chromium.executable_path):
            pytest.skip("No Chromium: install it, or run `playwright install chromium`.")
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser, request):
    """`visit(path, role)` is a page signed in as a new user, `page.user`. A script or CSP error fails the test."""
    contexts, faults = [], []

    def visit(path="/", role="admin", on=None, **options):
        on = on or request.getfixturevalue("stack")
        contexts.append(browser.new_context(base_url=on.url, **options))
        page = contexts[-1].new_page()
        page.set_default_timeout(15_000)
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("dialog", lambda dialog: dialog.accept())
        if role:
            page.user = save_user("test", f"{role}-{uuid.uuid4().hex[:8]}", role).username
            page.request.get(sign_in_link(page.user), max_redirects=0)
        page.goto(path)
        return page

    yield visit
    for context in contexts:
        context.close()
    assert not faults
