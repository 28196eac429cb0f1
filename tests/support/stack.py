"""Web and worker processes on one database."""

import itertools
import os
import secrets
import socket
import subprocess

import httpx
from django.conf import settings
from django.db import connection

from reach_site.child import Child, reach_command
from tests.support.client import NO_CERTIFICATES, Client
from tests.support.waiting import wait_for

# Below the range from which the kernel numbers outgoing connections, so a port stays free while its server restarts.
# Each test process has its own share, or it could take the port of another's server that is stopped on purpose.
_process = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
_ports = itertools.cycle(range(10000 + _process, 32000, int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1))))
for _ in range(secrets.randbelow(22000)):
    next(_ports)


def free_port():
    for port in _ports:
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
            return port


def clean_environment(**variables):
    """The environment for a `reach` process, with none of what the test process set for itself."""
    own = ("REACH_DATA_DIR", "REACH_SECRET_KEY", "DJANGO_SETTINGS_MODULE", "DJANGO_ALLOW_ASYNC_UNSAFE")
    inherited = {name: value for name, value in os.environ.items() if name not in own}
    return inherited | {name: str(value) for name, value in variables.items()}


def is_healthy(url):
    try:
        return httpx.get(f"{url}/health", verify=NO_CERTIFICATES, trust_env=False).status_code == 200
    except httpx.TransportError:
        return False


def point_django_at(database_url, redis_url):
    """Make this process's ORM, settings and queues use these servers."""
    import dj_database_url

    connection.close()
    connection.close_pool()
    parsed = dj_database_url.parse(database_url)
    connection.settings_dict.update({name: parsed[name] for name in ("NAME", "HOST", "PORT", "USER")})
    settings.DATABASE_URL, settings.REDIS_URL = database_url, redis_url
    for queue in settings.RQ_QUEUES.values():
        queue["URL"] = redis_url


class Stack:
    """`webs`, `workers`, `postgres` and `valkey` are Child processes: send(signal), stop(), kill(), start()."""

    def __init__(self, folder, postgres, database_url, valkey, env=None):
        self.folder, self.postgres, self.valkey = folder, postgres, valkey
        self.database_url, self.redis_url = database_url, valkey.url
        self.webs, self.workers, self.urls, self._clients = [], [], [], []
        self._variables = {
            "DATABASE_URL": self.database_url,
            "REDIS_URL": self.redis_url,
            "REACH_SECRET_KEY": settings.SECRET_KEY,
            "REACH_DATA_DIR": folder,
            "REACH_PORT": free_port(),
            **(env or {}),
        }
        self.env = clean_environment(**self._variables)

    @property
    def url(self):
        return self.urls[0]

    @property
    def processes(self):
        return [*self.webs, *self.workers]

    def start(self, webs, workers):
        for _ in range(webs):
            self.add_web()
        for _ in range(workers):
            self.add_worker()
        self.wait_until_ready()

    def add_web(self, **env):
        port = free_port() if self.webs else self.env["REACH_PORT"]
        self.urls.append(f"http://127.0.0.1:{port}")
        return self._add(self.webs, "web", {"REACH_PORT": str(port), **env})

    def add_worker(self, **env):
        return self._add(self.workers, "worker", env)

    def wait_until_ready(self):
        """Wait until every web is healthy and every worker has announced itself."""
        from dispatch.models import Worker

        def ready():
            if dead := [process for process in self.processes if not process.alive]:
                raise RuntimeError(f"{dead[0].name} exited:\n{dead[0].output()[-4000:]}")
            return all(map(is_healthy, self.urls)) and Worker.objects.count() >= len(self.workers)

        self.activate()
        wait_for(ready, 60, "the stack to start")

    def activate(self):
        if self.database_url != settings.DATABASE_URL:
            point_django_at(self.database_url, self.redis_url)

    def key(self, name=None, call=(), serve=(), tenant=None, admin=False):
        """A client with a new key of this principal, which every web already accepts."""
        from dispatch.services.access import issue_key, save_principal

        self.activate()
        name = name or f"principal-{secrets.token_hex(4)}"
        save_principal("test", name, call=_globs(call), serve=_globs(serve), tenant=tenant, admin=admin)
        client = Client(self.url, issue_key("test", name), name)
        self._clients.append(client)
        for web, url in zip(self.webs, self.urls, strict=True):
            if web.alive:
                wait_for(lambda url=url: client.get(f"{url}/api/v1/tasks/none").status_code != 401)
        return client

    def reach(self, *arguments, stdin=None, **env):
        """Run a `reach` command against this stack."""
        command = reach_command(*map(str, arguments))
        return subprocess.run(command, env=self.env | env, input=stdin, capture_output=True, text=True, timeout=90)

    def close(self):
        for process in self.processes:
            process.kill()
        for client in self._clients:
            client.close()

    def _add(self, group, command, env):
        name = f"{command}-{len(group) + 1}"
        group.append(Child(name, reach_command(command), self.env | env, self.folder / f"{name}.log"))
        group[-1].start()
        return group[-1]


def _globs(globs):
    return [globs] if isinstance(globs, str) else list(globs)
