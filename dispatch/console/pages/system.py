from datetime import timedelta
from typing import Any

from django.db import connection
from django.http import HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _
from redis import RedisError
from rq import Queue
from rq import Worker as RqWorker
from rq.serializers import JSONSerializer
from rq.worker import BaseWorker

from dispatch.console import policy_help
from dispatch.console.figures import traffic
from dispatch.console.forms import revision_in
from dispatch.console.policy_form import PolicyForm
from dispatch.console.sharing import shared
from dispatch.console.views import Request, action, done, page
from dispatch.models import Routing, UpkeepRun, Worker
from dispatch.services.capabilities import update_routing
from dispatch.store import clock, jobs

_GRACE = timedelta(seconds=30)


@page("system/", shared=True)
def system(request: Request) -> HttpResponse:
    now = clock.now()
    workers = list(Worker.objects.order_by("name"))
    try:
        queues, rq_workers = _rq()
    except RedisError:
        queues, rq_workers = None, {}
    context = {
        "workers": [(worker, worker.lease_until > now, rq_workers.get(worker.name)) for worker in workers],
        "live_workers": sum(worker.lease_until > now for worker in workers),
        "in_flight": sum(worker.in_flight for worker in workers),
        "queues": queues,
        "upkeep": [(run, _is_late(run)) for run in UpkeepRun.objects.order_by("name")],
        "hit_rate": traffic.index_hit_rate(),
        "database_bytes": shared("database size", _database_bytes, 60),
    }
    return render(request, "system/system.html", context)


def _is_late(run: UpkeepRun) -> bool:
    expected = run.succeeded_at + timedelta(seconds=2 * run.every_seconds) if run.succeeded_at else run.due_at
    return expected + _GRACE < clock.now()


def _rq() -> tuple[list[dict[str, Any]], dict[str, BaseWorker]]:
    queues = [jobs.queue(name) for name in ("upkeep", "bulk")]
    workers = RqWorker.all(jobs.connection(), serializer=JSONSerializer)
    queues += [jobs.queue(f"dispatch:{worker.name}") for worker in workers]
    return [_queue(queue) for queue in queues], {f"{worker.hostname}:{worker.pid}": worker for worker in workers}


def _queue(queue: Queue) -> dict[str, Any]:
    oldest = [job.enqueued_at for job in queue.get_jobs(0, 1)]
    failed = queue.failed_job_registry.get_job_count(cleanup=False)
    return {"name": queue.name, "waiting": queue.count, "oldest": oldest and oldest[0], "failed": failed}


def _database_bytes() -> int:
    with connection.cursor() as cursor:
        cursor.execute("select pg_database_size(current_database())")
        return int(cursor.fetchone()[0])


@page("system/settings/")
def live_settings(request: Request) -> HttpResponse:
    routing = Routing.current()
    form = PolicyForm(policy_help.SETTINGS, routing.settings, routing.overrides)
    return render(request, "system/settings.html", {"form": form, "revision": routing.revision})


@action("system/settings/save/", "admin")
def save_settings(request: Request) -> HttpResponse:
    routing = Routing.current()
    changes = PolicyForm(policy_help.SETTINGS, routing.settings, routing.overrides, request.POST).changes()
    update_routing(request.actor, changes, revision_in(request.POST))
    return done(request, _("The settings are saved and in force."))
