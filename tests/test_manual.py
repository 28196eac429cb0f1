"""The README's commands work, and the manual's links lead somewhere."""

import json
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_the_readme_s_first_task(stack):
    script = re.findall(r"```sh\n(.*?)```", (ROOT / "README.md").read_text(), re.S)[1]
    script = script.replace("http://127.0.0.1:8080", stack.url).replace("./reach", f"{sys.executable} manage.py")
    printed = subprocess.run(["sh", "-ec", script], cwd=ROOT, env=stack.env, capture_output=True, text=True, check=True)
    task = json.loads(printed.stdout.splitlines()[-1])
    assert (task["status"], task["result"], task["agent_id"]) == ("succeeded", "Hello, world", "greeter")


def test_links_between_pages_resolve():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*.md")]
    links = [(page, target) for page in pages for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text())]
    assert links
    assert [(page.name, target) for page, target in links if not (page.parent / target).exists()] == []
