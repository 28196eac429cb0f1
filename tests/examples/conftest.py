from pathlib import Path

import pytest

from tests.support import clean_environment

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def examples():
    return ROOT / "examples"


@pytest.fixture(scope="session")
def owner(stack):
    return stack.key("examples", call=["desk.*", "note.*"], serve=["desk.*", "note.*"])


@pytest.fixture(scope="session")
def env(stack, owner, tmp_path_factory):
    own = {"REACH_URL": stack.url, "REACH_API_KEY": owner.key, "PYTHONPATH": str(ROOT / "sdk" / "src")}
    return {**clean_environment(), **own, "XDG_STATE_HOME": str(tmp_path_factory.mktemp("state"))}
