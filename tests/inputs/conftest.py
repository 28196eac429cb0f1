import re
import resource
from pathlib import Path

import pytest

from tests.support.fixtures import stack_factory

HEADROOM = 400 * 2**20


@pytest.fixture(scope="module")
def lone_web(servers, tmp_path_factory):
    """A web process with no worker, so that nothing is ever delivered."""
    with stack_factory(servers, tmp_path_factory) as new_stack:
        yield new_stack(workers=0)


@pytest.fixture(scope="module")
def capped(lone_web):
    """An admin's client of a web process that the kernel allows little more memory than it has at rest."""
    if not hasattr(resource, "prlimit"):
        pytest.skip("Capping another process's memory needs Linux.")
    pid = lone_web.webs[0].pid
    at_rest = int(re.search(r"VmData:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024
    resource.prlimit(pid, resource.RLIMIT_DATA, (at_rest + HEADROOM, resource.RLIM_INFINITY))
    client = lone_web.key(call="*", serve="*", admin=True)
    client.timeout = 20
    return client
