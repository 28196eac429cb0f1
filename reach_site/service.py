"""The whole service under one supervisor, as `up` and `demo` run it."""

import contextlib
import http.client
from collections.abc import Iterator
from urllib.parse import urlsplit

from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from reach_site import connections
from reach_site.child import Child, reach_command
from reach_site.data_dir import DataDir
from reach_site.doctor import configuration
from reach_site.embedded.postgres import Postgres
from reach_site.embedded.server import Server
from reach_site.embedded.valkey import Valkey
from reach_site.errors import SetupError
from reach_site.supervisor import Supervisor, say
from reach_site.web_server import check_port


@contextlib.contextmanager
def running() -> Iterator[Supervisor]:
    """Enter once the service is healthy, and stay until a signal stops it."""
    data = DataDir(settings.REACH_DATA_DIR)
    embedded = settings.REACH_EMBEDDED_POSTGRES or settings.REACH_EMBEDDED_VALKEY
    lock = data.exclusive(f"the service at {settings.REACH_LOCAL_URL}") if embedded else contextlib.nullcontext()
    with lock, Supervisor() as supervisor:
        check_port()
        _start_servers(supervisor, data)
        if has_pending_migrations():
            say("Updating the database's tables.")
            call_command("migrate", verbosity=0)
        if finding := next(configuration.secret_key(), None):
            raise SetupError(finding.text)
        # Web stops after the workers, because agents call it while they finish their tasks.
        supervisor.start(Child("web", reach_command("web")))
        supervisor.start(*(Child(f"worker {n + 1}", reach_command("worker")) for n in range(settings.REACH_WORKERS)))
        supervisor.wait_until(is_healthy)
        say(f"Agent-Reach is running at {settings.REACH_PUBLIC_URL} (Ctrl-C stops it).")
        if settings.REACH_EMBEDDED_POSTGRES:
            say(f"Its data is in {data.path}.")
        yield supervisor
        connections.release_pool()
        supervisor.run_forever()


def has_pending_migrations() -> bool:
    executor = MigrationExecutor(connection)
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))


def is_healthy() -> bool:
    with contextlib.closing(http.client.HTTPConnection(urlsplit(settings.REACH_LOCAL_URL).netloc, timeout=5)) as web:
        try:
            web.request("GET", "/health")
            return web.getresponse().status == 200
        except (OSError, http.client.HTTPException):
            return False


def _start_servers(supervisor: Supervisor, data: DataDir) -> None:
    servers: list[Server] = []
    if settings.REACH_EMBEDDED_POSTGRES:
        servers.append(Postgres(data))
    if settings.REACH_EMBEDDED_VALKEY:
        servers.append(Valkey(data))
    supervisor.start(*servers)
    for server in servers:
        server.wait_until_ready()
    if fault := connections.postgres_fault() or connections.redis_fault():
        raise SetupError(fault)
