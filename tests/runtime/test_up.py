import os
import re
import signal
import sys

import pytest

from tests.support import wait_for
from tests.support.installation import only_error, process_table
from tests.support.stack import is_healthy

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

PARTS = [r"bin/postgres -D", r"bin/valkey-server", r"manage\.py web$", r"manage\.py worker$"]


def find(installation, pattern):
    return next((pid for pid, line in installation.descendants().items() if re.search(pattern, line)), None)


def test_the_life_of_an_installation(new_installation, new_agent):
    """One test, because each step needs the data that the last one left."""
    installation = new_installation()
    up = installation.start()
    installation.printed("Create the first admin .* http://127.0.0.1")
    admin = installation.admin()
    admin.register("echo", ["echo"], new_agent().url)
    first = admin.run("echo", {"text": "你好"})
    assert first["result"] == {"echo": {"text": "你好"}}
    assert f"already in use by the service at {installation.url}" in only_error(installation.reach("up"))

    for part in PARTS:
        victim = find(installation, part)
        os.kill(victim, signal.SIGKILL)
        wait_for(lambda part=part, victim=victim: find(installation, part) not in (None, victim), message=part)
    wait_for(lambda: is_healthy(installation.url))
    wait_for(lambda: admin.run("echo")["status"] == "succeeded", 40)

    family = installation.descendants()
    up.send(signal.SIGINT)
    assert up.wait(30) and up.exit_code == 0
    assert not family.keys() & process_table().keys()

    other_secret = new_installation(REACH_DATA_DIR=installation.env["REACH_DATA_DIR"], REACH_SECRET_KEY="x" * 32)
    assert "another REACH_SECRET_KEY" in only_error(other_secret.reach("up"))

    up = installation.start()
    assert admin.task(first)["result"] == first["result"]

    family = installation.descendants()
    up.send(signal.SIGKILL)
    wait_for(lambda: not family.keys() & process_table().keys(), message="every process to end")


def test_external_servers_are_used_and_no_others_started(new_installation, new_stack):
    stack = new_stack(webs=0, workers=0)
    external = {name: stack.env[name] for name in ("DATABASE_URL", "REDIS_URL", "REACH_SECRET_KEY")}
    installation = new_installation(REACH_WORKERS=2, **external)
    installation.start()

    running = [line.split()[-1] for line in installation.descendants().values() if not line.startswith("/bin/sh")]
    assert sorted(running) == ["web", "worker", "worker"]
    assert not os.path.exists(installation.env["REACH_DATA_DIR"])
