import contextlib

import pytest

from tests.faults.cluster import Cluster


@pytest.fixture
def new_cluster(new_stack):
    with contextlib.ExitStack() as cleanup:

        def new_cluster(webs=1, workers=1, own_postgres=False):
            stack = new_stack(webs=0, workers=0, own_postgres=own_postgres)
            return cleanup.enter_context(contextlib.closing(Cluster(stack, webs, workers)))

        yield new_cluster
