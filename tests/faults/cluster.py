"""A stack whose processes each reach Postgres through a proxy of their own."""

import signal

from django.db import connection
from rq import Worker as RqWorker

from dispatch.models import Worker
from dispatch.store import jobs
from tests.faults.proxy import Proxy


class Cluster:
    def __init__(self, stack, webs, workers):
        self.stack, self._proxies = stack, {}
        for add in [stack.add_web] * webs + [stack.add_worker] * workers:
            self._add(add)
        stack.wait_until_ready()

    def add_worker(self):
        return self._add(self.stack.add_worker)

    def proxy(self, process):
        return self._proxies[process.name]

    def close(self):
        for proxy in self._proxies.values():
            proxy.close()

    def _add(self, add):
        proxy = Proxy(self.stack.database_url)
        process = add(DATABASE_URL=proxy.url)
        self._proxies[process.name] = proxy
        return process


def crash(postgres):
    """Every server process quits at once, with no checkpoint, so the next start replays the write-ahead log."""
    postgres.send(signal.SIGQUIT)
    postgres.wait(30)


def forget_connections():
    """The test's own, which a restart of Postgres has closed."""
    connection.close()
    connection.close_pool()


def has_lease(worker):
    return Worker.objects.filter(name__endswith=f":{worker.pid}").exists()


def is_listed_by_rq(worker):
    return worker.pid in {listed.pid for listed in RqWorker.all(jobs.connection())}
