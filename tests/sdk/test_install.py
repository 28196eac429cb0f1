import subprocess
import sys
from pathlib import Path

import pytest

SDK = Path(__file__).parents[2] / "sdk"
SCRIPT = """
import asyncio, importlib.resources, importlib.util, sys
from agent_reach import Agent

assert importlib.util.find_spec("django") is None
assert importlib.resources.files("agent_reach").joinpath("py.typed").is_file()
agent = Agent(agent_id=sys.argv[1])

@agent.tool(sys.argv[1])
def add(a: int, b: int) -> int:
    return a + b

async def main():
    async with agent.lifespan():
        print((await agent.client.aio.reach(sys.argv[1], {"a": 1, "b": 2})).unwrap())

asyncio.run(main())
"""


@pytest.mark.timeout(300)
def test_the_sdk_installs_and_works_alone_in_an_empty_environment(stack, api, name, tmp_path):
    python = tmp_path / "env" / "bin" / "python"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    subprocess.run([sys.executable, "-m", "pip", "--python", python, "install", "-q", "--no-compile", SDK], check=True)
    env = {"REACH_URL": stack.url, "REACH_API_KEY": api.key, "XDG_STATE_HOME": str(tmp_path)}
    ran = subprocess.run([python, "-c", SCRIPT, name], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert (ran.stdout, ran.stderr) == ("3\n", "")
