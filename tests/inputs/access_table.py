"""Who gets what from every route.

A row is a request and the status for each of `KEYS`. `*` marks those who are shown the scene's private text. A problem
inside a 200, from a batch or a protocol door, counts with its own status.
"""

from typing import Any, NamedTuple

# The caller sent the scene's tasks and the server owns its agents. Both, and the colleague, are of one tenant. The
# colleague and the foreigner may call and serve the same capabilities; the idle key may do nothing.
KEYS = ("caller", "server", "colleague", "foreigner", "idle", "admin")
PUBLIC = "public"
ANY_KEY = "200 200 200 200 200 200"


class Row(NamedTuple):
    request: str
    statuses: str
    body: Any = None


def admin(request, status="200", body=None):
    return Row(request, f"403 403 403 403 403 {status}", body)


def rpc(path, statuses, method, **params):
    return Row(f"POST {path}?wait=0", statuses, {"jsonrpc": "2.0", "id": 1, "method": method, "params": params})


TASK = {"target_capability": "<capability>", "payload": {}}
MESSAGE = {"messageId": "<new>", "role": "ROLE_USER", "parts": [{"data": {}}], "metadata": {"skill": "<capability>"}}

ROWS = [
    Row("GET /health", PUBLIC),
    Row("GET /.well-known/agent-card.json", PUBLIC),
    Row("GET openapi.json", PUBLIC),
    Row("GET /metrics", ANY_KEY),
    # Tasks
    Row("POST tasks", "201 403 201 201 403 201", TASK),
    Row("POST tasks", "201 403 201 403 403 201", TASK | {"payload": {"tenant": "acme"}}),
    Row("POST tasks", "409 403 409 409 403 409", TASK | {"task_id": "<task>"}),
    Row("POST tasks", "201 403 404 404 403 201", TASK | {"parent_task_id": "<task>"}),
    Row("POST tasks", "403 403 403 403 403 403", TASK | {"source": "<agent>"}),
    Row("POST tasks/batch", "200 403 200 200 403 200", {"tasks": [TASK]}),
    Row("POST tools/<capability>", "201 403 201 201 403 201", {}),
    Row("GET tasks?trace_id=<trace>", "200* 200 200 200 200 200*"),
    Row("GET tasks/<task>", "200* 404 404 404 404 200*"),
    Row("POST tasks/<task>/cancel", "200* 404 404 404 404 200*"),
    Row("POST tasks/<sent>/receipt", "403 200 404 404 404 403", {"attempt_id": "<attempt>", "status": "running"}),
    admin("POST tasks/<task>/resolve", "200*", {"action": "deny"}),
    Row("GET traces/<trace>", "200* 200 200 200 200 200*"),
    Row("POST traces/<trace>/cancel", ANY_KEY),
    Row("POST blobs", "201 201 201 201 403 201", "text"),
    Row("GET blobs/<blob>", "200* 404 404 404 404 200*"),
    Row("GET blobs/<sent_blob>", "200* 200* 404 404 404 200*"),
    # Agents
    Row("POST agents", "403 201 201 201 403 201", {"agent_id": "<new>", "skills": ["<capability>"]}),
    Row("POST agents", "403 200 403 403 403 403", {"agent_id": "<agent>", "skills": ["<capability>"]}),
    Row("GET agents?skill=<skill>", "200 200* 200 200 200 200*"),
    Row("GET agents/<agent>", "403 200* 403 403 403 200*"),
    Row("POST agents/<agent>/heartbeat", "403 200 403 403 403 200"),
    Row("POST agents/<agent>/claim", "403 200 403 403 403 200"),
    Row("DELETE agents/<agent>", "403 204 403 403 403 204"),
    admin("DELETE agents/<agent>?forget=true", "204"),
    admin("POST agents/<agent>/drain"),
    admin("POST agents/external", "201", {"agent_id": "<new>", "endpoint": "<url>", "skills": ["<capability>"]}),
    # Capabilities
    Row("GET discover?capability=<skill>", "200 403 200 200 403 200"),
    Row("GET discover?q=<described>", "200* 200 200* 200* 200 200*"),
    Row("GET capabilities?cursor=<before_described>", "200* 200 200* 200* 200 200*"),
    Row("GET capabilities/<described>", "200* 200* 200* 200* 404 200*"),
    admin("PUT capabilities/<capability>", body={}),
    # Administration
    admin("GET routing"),
    admin("PUT routing", body={}),
    admin("GET configuration"),
    admin("POST configuration", body="capabilities: {}"),
    admin("GET audit?task_id=<task>", "200*"),
    admin("GET audit/export?task_id=<task>", "200*"),
    admin("GET alerts"),
    admin("GET bulk"),
    admin("POST bulk", "202", {"action": "claim", "task_ids": ["<task>"]}),
    admin("GET bulk/<job>"),
    admin("POST bulk/<job>/stop", "200|409"),
    admin("GET channels"),
    admin("PUT channels/<channel>", body={}),
    admin("POST channels/<channel>/test"),
    admin("DELETE channels/<channel>", "204"),
    admin("GET principals"),
    admin("POST principals", "201", {"name": "<new>", "admin": True}),
    admin("GET principals/<principal>"),
    admin("PUT principals/<principal>", body={"admin": True}),
    admin("DELETE principals/<principal>", "204"),
    admin("POST principals/<principal>/keys", "201"),
    admin("POST principals/<principal>/keys/<key>/rotate", "201"),
    admin("DELETE principals/<principal>/keys/<key>", "204"),
    admin("GET users"),
    admin("GET users/<user>"),
    admin("PUT users/<user>", body={"role": "operator"}),
    admin("POST users/<user>/sign-in-link"),
    admin("DELETE users/<user>", "204"),
    # Protocol doors
    rpc("/mcp", "200* 200 200* 200* 200 200*", "tools/list", _meta={"about": "<described>"}),
    rpc("/mcp", "200 403 200 200 403 200", "tools/call", name="<capability>", arguments={}),
    rpc("/mcp", "200 404 404 404 404 200", "tools/call", name="<get_task>", arguments={"task_id": "<task>"}),
    rpc("/mcp", "200 404 404 404 404 200", "tools/call", name="<cancel_task>", arguments={"task_id": "<task>"}),
    rpc("/a2a", "200* 200 200* 200* 200 200*", "GetExtendedAgentCard", tenant="<described>"),
    rpc("/a2a", "200 403 200 200 403 200", "SendMessage", message=MESSAGE),
    rpc("/a2a", "200 404 404 404 404 200", "GetTask", id="<task>"),
    rpc("/a2a", "200 404 404 404 404 200", "CancelTask", id="<task>"),
]

# Every other console route needs an admin. tests/console/test_roles.py shows that each route enforces its role.
CONSOLE = {
    "viewer": {
        *("overview", "jump", "account", "change_password", "agents", "agent_details", "capabilities", "capability"),
        *("routing", "task_list", "task", "trace", "operator_queue", "bulk_jobs", "bulk_job", "audit_log", "alerts"),
        *("system", "live_settings"),
    },
    "operator": {
        *("task_json", "task_dialog", "resolve_task", "stop_trace", "bulk_dialog", "start_bulk_job", "stop_bulk_job"),
        *("drain_agent", "pause_capability", "export_audit_log"),
    },
}
WITHOUT_A_ROLE = {"login/", "login/<token>/", "setup/<token>/", "logout/", "language/", "api/v1/docs", "api/v1/docs/"}
