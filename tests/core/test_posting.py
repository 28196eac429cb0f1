"""The connections that deliveries travel on."""

import json
import socketserver
import ssl
import threading

from tests.core.checks import outcomes
from tests.support import Reply, wait_for
from tests.support.agent import FakeAgent
from tests.support.certificates import make_certificate


def connections_used(api, name, agent, tasks=20):
    for number in range(tasks):
        task = api.run(name, {"n": number})
        assert (outcomes(task), task["result"]) == (["succeeded"], {"echo": {"n": number}})
    return {delivery.request.protocol for delivery in agent.deliveries}


def test_a_connection_is_used_again_and_closed_once_idle(api, name, serve):
    connections = connections_used(api, name, serve())
    assert len(connections) < 20
    wait_for(lambda: all(connection.transport is None for connection in connections))


def test_a_connection_that_the_agent_ends_is_not_used_again(api, name, serve):
    agent = serve(lambda delivery: Reply({"echo": delivery["payload"]}, headers={"Connection": "close"}))
    assert len(connections_used(api, name, agent)) == 20


def test_a_restart_between_two_tasks_leaves_no_doubt(api, name, policy, serve):
    policy(side_effect=True)
    agent = serve()
    for _ in range(5):
        assert outcomes(api.run(name)) == ["succeeded"]
        agent.stop()
        agent.start()


def test_a_second_reply_is_not_taken_for_the_next_tasks(api, name):
    class AnswersTwice(socketserver.StreamRequestHandler):
        def handle(self):
            while head := b"".join(iter(self.rfile.readline, b"\r\n")) if self.rfile.peek() else b"":
                length = int(head.lower().partition(b"content-length:")[2].split()[0])
                body = json.dumps(json.loads(self.rfile.read(length))["payload"]).encode()
                self.wfile.write(2 * (b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body)))

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), AnswersTwice) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        api.register(name, [name], f"http://127.0.0.1:{server.server_address[1]}/")
        results = [api.run(name, {"n": number})["result"] for number in range(10)]
        server.shutdown()
    assert results == [{"n": number} for number in range(10)]


def test_an_endpoint_cannot_add_a_header(api, name, new_agent):
    agent = new_agent()
    api.register(name, [name], f"{agent.url}工具 HTTP/1.1%0d%0aX-Added: 1?q=a b")
    assert api.run(name)["status"] == "succeeded"
    request = agent.deliveries[0].request
    assert (request.path, request.query["q"]) == ("/工具 HTTP/1.1\r\nX-Added: 1", "a b")
    assert "X-Added" not in request.headers


def test_https_reaches_only_a_server_that_is_trusted(api, new_stack, name, tmp_path, request):
    certificate, key = make_certificate(tmp_path)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    agent = FakeAgent(tls=context).start()
    request.addfinalizer(agent.stop)

    api.register(name, [name], agent.url)
    task = api.submit(name)
    assert "certificate" in wait_for(lambda: api.task(task)["error"])
    api.ok("POST", f"/tasks/{task['task_id']}/cancel")
    assert agent.deliveries == []

    trusting = new_stack(env={"SSL_CERT_FILE": str(certificate)}).key(admin=True)
    trusting.register(name, [name], agent.url)
    assert len(connections_used(trusting, name, agent)) < 20
