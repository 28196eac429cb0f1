import asyncio
import contextlib
import functools
import inspect
from concurrent.futures import ThreadPoolExecutor

import pytest


@pytest.hookimpl(wrapper=True)
def pytest_pyfunc_call(pyfuncitem):
    """Runs `async def` tests in a thread, since Playwright may be holding this thread's event loop."""
    test = pyfuncitem.obj
    if inspect.iscoroutinefunction(test):

        @functools.wraps(test)
        def run(**fixtures):
            with ThreadPoolExecutor(1) as thread:
                thread.submit(asyncio.run, asyncio.wait_for(test(**fixtures), 90)).result()

        pyfuncitem.obj = run
    return (yield)


@pytest.fixture
def echo(api, name, new_agent):
    """An agent that serves the read-only `NAME.echo`."""
    agent = new_agent()
    agent.capability = f"{name}.echo"
    definition = {"name": agent.capability, "description": "Says it back.", "side_effect": False}
    api.register(name, [agent.capability], agent.url, capabilities=[definition])
    return agent


@pytest.fixture
def serve():
    from tests.support.protocols import Served

    with contextlib.ExitStack() as cleanup:

        def serve(make_application):
            served = Served(make_application)
            cleanup.callback(served.stop)
            return served

        yield serve
