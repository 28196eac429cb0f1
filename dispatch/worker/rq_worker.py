"""An RQ worker with a resident event loop. A stock one runs one job at a time, and an agent may think for minutes."""

import contextlib
import logging
import time
from typing import Any

from django.db import close_old_connections
from redis import Redis, RedisError
from rq import SimpleWorker, worker_registration
from rq.exceptions import StopRequested
from rq.queue import Queue

from dispatch.store import jobs
from dispatch.worker.engine import Engine

log = logging.getLogger(__name__)


def _is_news(record: logging.LogRecord) -> bool:
    """The bus reports a Redis outage once. RQ would do so every second, and say that it is quitting."""
    return "Redis" not in str(record.msg) and not (record.exc_info and isinstance(record.exc_info[1], RedisError))


class ReachWorker(SimpleWorker):
    max_connection_wait_time = 1.0

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._leaving = False
        self.log.addFilter(_is_news)
        # A queue of its own, because a wake-up must reach every worker and not just one.
        self._own_queue = jobs.queue(f"dispatch:{self.name}")
        self.queues.insert(0, self._own_queue)
        self._ordered_queues = self.queues[:]
        self._engine = Engine(f"{self.hostname}:{self.pid}", self._own_queue.name)

    def work(self, *args: Any, **kwargs: Any) -> bool:
        """Outlives Redis: RQ's loop ends when Redis fails, and is started again."""
        kwargs |= {"logging_level": "WARNING", "dequeue_strategy": "round_robin"}
        self._install_signal_handlers()
        with contextlib.suppress(StopRequested):
            self._engine.start()
            while not self._leaving:
                with contextlib.suppress(RedisError):
                    super().work(*args, **kwargs)
                if not self._leaving:
                    time.sleep(1)
        self._engine.stop()
        with contextlib.suppress(RedisError):
            self._own_queue.delete()
        return True

    def handle_warm_shutdown_request(self) -> None:
        log.info("Stopping: finishing the deliveries in flight")
        self._leaving = True
        self._engine.stop_claiming()

    def set_shutdown_requested_date(self) -> None:
        with contextlib.suppress(RedisError):
            super().set_shutdown_requested_date()

    def _set_ip_address(self, connection: Redis) -> None:
        self.ip_address = "unknown"
        with contextlib.suppress(RedisError):  # a worker must be able to start during an outage
            super()._set_ip_address(connection)

    def subscribe(self) -> None:
        """RQ's remote commands are not taken: a worker is stopped by a signal."""

    def register_birth(self) -> None:
        self.connection.delete(self.key)  # our own, from before an outage
        super().register_birth()

    def execute_job(self, job: Any, queue: Queue) -> None:
        try:
            super().execute_job(job, queue)
        finally:
            close_old_connections()

    def dequeue_job_and_maintain_ttl(self, timeout: int | None, max_idle_time: int | None = None) -> Any:
        if self._leaving:
            raise StopRequested
        if not self.connection.sismember(worker_registration.REDIS_WORKER_KEYS, self.key):  # Redis was emptied
            self.register_birth()
        return super().dequeue_job_and_maintain_ttl(timeout, max_idle_time)
