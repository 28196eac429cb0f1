import gettext
import shutil
import subprocess
import sys

import pytest
from django.conf import settings
from playwright.sync_api import expect

CATALOGUE = "dispatch/console/locale/zh_Hans/LC_MESSAGES/django"


def messages(path):
    with open(path, "rb") as file:
        return gettext.GNUTranslations(file)._catalog


@pytest.mark.skipif(not shutil.which("xgettext"), reason="needs gettext")
def test_every_text_is_translated_and_compiled(tmp_path):
    for folder in ("dispatch", "templates"):
        shutil.copytree(settings.BASE_DIR / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pycache__"))
    extract = (
        "import django; from django.conf import settings; from django.core.management import call_command;"
        "settings.configure(LOCALE_PATHS=['dispatch/console/locale']); django.setup();"
        "call_command('makemessages', locale=['zh_Hans'], no_obsolete=True)"
    )

    def run(*command):
        return subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True).stdout

    run(sys.executable, "-c", extract)
    assert run("msgattrib", "--untranslated", f"{CATALOGUE}.po") == ""
    assert run("msgattrib", "--only-fuzzy", f"{CATALOGUE}.po") == ""
    run("msgfmt", "--check-format", "-o", "fresh.mo", f"{CATALOGUE}.po")
    fresh = messages(tmp_path / "fresh.mo")
    del fresh[""]  # the header
    assert fresh.items() <= messages(settings.BASE_DIR / f"{CATALOGUE}.mo").items()


def test_the_language_follows_the_browser_until_it_is_switched(visit):
    page = visit("/agents/", "viewer", locale="zh-CN")
    expect(page.locator("h1")).to_have_text("智能体")
    page.get_by_role("button", name="English").click()
    expect(page.locator("h1")).to_have_text("Agents")
