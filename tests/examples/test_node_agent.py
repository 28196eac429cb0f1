import json
import shutil

import pytest

from reach_site.child import Child
from tests.support import free_port, wait_for


@pytest.mark.skipif(not shutil.which("node"), reason="Node is not installed")
def test_the_node_agent_serves_passes_the_check_and_leaves(stack, examples, env, owner, tmp_path):
    port = free_port()
    command = ["node", examples / "node_agent.mjs"]
    with Child("node", command, {**env, "PORT": str(port)}, tmp_path / "log", cwd=tmp_path) as agent:
        wait_for(lambda: "Registered" in agent.output())
        task = owner.run("note.save", {"text": "你好"})
        (note,) = (tmp_path / "notes").iterdir()
        assert json.loads(note.read_text()) == {**task["result"], "text": "你好"}
        count = f"ls '{tmp_path}/notes' | wc -l"
        report = stack.reach("check-agent", f"http://127.0.0.1:{port}/", "--payload", '{"text": "x"}', "--count", count)
        assert "Safe to mark idempotent" in report.stdout and report.returncode == 0, report
    assert agent.exit_code == 0
    assert owner.get("/agents/node-notes").status_code == 404
