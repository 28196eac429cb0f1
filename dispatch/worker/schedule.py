"""Runs the upkeep jobs. Their due times are in Postgres, so any number of workers share them with no leader."""

import functools
import importlib
import logging
import pkgutil
import time
from types import ModuleType

from django.db import close_old_connections
from django.db.models.functions import Now
from redis import RedisError

from audit.redaction import mask
from dispatch.models import UpkeepRun
from dispatch.store import database, jobs, locks, loop
from dispatch.worker import upkeep

log = logging.getLogger(__name__)
TICK_SECONDS = 1

_ENROL = """
    insert into dispatch_upkeeprun (name, every_seconds, due_at)
    select key, value::float8, now() from json_each_text(%(jobs)s) order by key
    on conflict (name) do update set every_seconds = excluded.every_seconds
"""
# Half a tick early, or a job that is due every two ticks would run every third.
_TAKE_DUE = """
    with due as materialized (
        select name, case name {conditions} end as needed from dispatch_upkeeprun
        where due_at <= now() for update skip locked
    )
    update dispatch_upkeeprun run
    set due_at = now() + (every_seconds - 0.5) * interval '1 s',
        succeeded_at = case when needed then succeeded_at else now() end, error = case when needed then error end
    from due where run.name = due.name and needed is not null
    returning run.name, needed
"""


@functools.cache
def upkeep_jobs() -> dict[str, ModuleType]:
    names = [module.name for module in pkgutil.iter_modules(upkeep.__path__)]
    return {name: importlib.import_module(f"{upkeep.__name__}.{name}") for name in names}


class Schedule:
    def __init__(self) -> None:
        self._enrolled = False
        # An idle service then spends one statement a second on upkeep, and not an RQ job for each kind.
        conditions = (
            f"when '{name}' then exists({getattr(job, 'ONLY_IF', 'select')})" for name, job in upkeep_jobs().items()
        )
        self._take_due = _TAKE_DUE.format(conditions=" ".join(conditions))

    async def tick(self) -> None:
        if not self._enrolled:
            periods = {name: job.EVERY_SECONDS for name, job in upkeep_jobs().items()}
            await database.fetch(_ENROL, {"jobs": database.as_json(periods)})
            self._enrolled = True
        if names := [name for name, needed in await database.fetch(self._take_due) if needed]:
            await loop.in_thread(_hand_out, names, threads="upkeep")


def _hand_out(names: list[str]) -> None:
    for name in names:
        try:
            jobs.enqueue("upkeep", f"{__name__}.run", name)
        except RedisError:
            _run_once(name)


def run(name: str) -> None:
    """The RQ job."""
    try:
        if _run_once(name):
            jobs.enqueue("upkeep", f"{__name__}.run", name)
    except database.UNAVAILABLE as error:
        log.warning("Upkeep job %s could not reach Postgres: %s", name, error)
    finally:
        close_old_connections()


def _run_once(name: str) -> bool:
    """Whether the job has more to do."""
    with locks.exclusively(f"upkeep:{name}") as held:
        if not held:
            return False
        started, runs = time.monotonic(), UpkeepRun.objects.filter(name=name)
        try:
            more = bool(upkeep_jobs()[name].run())
        except Exception as error:
            log.exception("Upkeep job %s failed", name)
            runs.update(error=mask(f"{type(error).__name__}: {error}", 500))
            return False
        runs.update(succeeded_at=Now(), duration_ms=(time.monotonic() - started) * 1000, error=None)
        return more
