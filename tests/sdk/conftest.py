import contextlib
import threading

import aiohttp
import pytest
import uvicorn

from agent_reach import Agent, AgentReachClient
from tests.support import Reply, free_port, wait_for


@pytest.fixture
def client(stack, api):
    with AgentReachClient(stack.url, api_key=api.key, retry_for=5) as client:
        yield client


@pytest.fixture
def make_agent(stack, api, name, tmp_path):
    def make_agent(endpoint=stack.url, **options):
        return Agent(endpoint, **{"agent_id": f"{name}-agent", "api_key": api.key, "state_dir": tmp_path, **options})

    return make_agent


@pytest.fixture
def in_thread():
    """Run `work` in a thread until the test ends, or until the returned function is called."""
    with contextlib.ExitStack() as cleanup:

        def in_thread(work, ask_to_stop):
            thread = threading.Thread(target=work, daemon=True)
            thread.start()

            def stop():
                ask_to_stop()
                thread.join(20)
                assert not thread.is_alive()

            cleanup.callback(stop)
            return stop

        yield in_thread


@pytest.fixture
def start(in_thread, api, name):
    """Run a pull agent, and wait until it is registered."""

    def start(agent):
        stop = in_thread(agent.run, agent.stop)
        wait_for(lambda: api.get(f"/agents/{name}-agent").is_success, message="the registration")
        return stop

    return start


@pytest.fixture
def port():
    return free_port()


@pytest.fixture
def serve(in_thread, port):
    """Serve an ASGI app on `port`."""

    def serve(app):
        server = uvicorn.Server(uvicorn.Config(app, port=port, lifespan="on", log_config=None))
        stop = in_thread(server.run, lambda: setattr(server, "should_exit", True))
        wait_for(lambda: server.started, message="the ASGI server")
        return stop

    return serve


@pytest.fixture(params=["pull", "push"])
def either(request, make_agent, start, serve, port):
    """An agent of each kind in turn, and the function that starts it."""
    if request.param == "pull":
        return make_agent(), start
    return make_agent(url=f"http://127.0.0.1:{port}/"), serve


@pytest.fixture
def proxy(stack, new_agent):
    """A proxy in front of the service. It drops requests, or their answers, whose path holds a given text."""

    async def forward(delivery):
        request = delivery.request
        if any(part in request.path for part in proxy.drop_requests):
            return Reply(reset=True)
        headers = {"Authorization": request.headers["Authorization"]}
        async with aiohttp.request(
            request.method, stack.url + request.raw_path, data=delivery.raw, headers=headers
        ) as r:
            body = await r.read()
        for part in proxy.lose_one_answer:
            if part in request.path and body != b'{"items":[]}':
                proxy.lose_one_answer.remove(part)
                return Reply(reset=True)
        return Reply(body, status=r.status)

    proxy = new_agent(forward)
    proxy.drop_requests, proxy.lose_one_answer = set(), set()
    return proxy
