from collections.abc import Iterator
from datetime import timedelta

from django.db.models.functions import Now
from django.utils import timezone

from dispatch.models import Pulse, UpkeepRun, Worker
from reach_site.doctor.finding import Finding

WEB_SILENCE = timedelta(seconds=10)
UPKEEP_LATENESS = timedelta(seconds=60)


def web() -> Iterator[Finding]:
    if Pulse.objects.filter(at__gt=Now() - WEB_SILENCE).exists():
        yield Finding("ok", "A web process is running.")
    else:
        yield Finding("fault", "No web process is running, so no task is accepted. Start `reach up` or `reach web`.")


def workers() -> Iterator[Finding]:
    if live := Worker.objects.filter(lease_until__gt=Now()).count():
        yield Finding("ok", f"Live workers: {live}.")
        yield from _upkeep()
    else:
        yield Finding("fault", "No worker is alive, so tasks and upkeep wait. Start `reach up` or `reach worker`.")


def _upkeep() -> Iterator[Finding]:
    runs = list(UpkeepRun.objects.order_by("name"))
    failed = [run for run in runs if run.error]
    late = [run.name for run in runs if not run.error and run.due_at < timezone.now() - UPKEEP_LATENESS]
    for run in failed:
        cause = " ".join(str(run.error).split())
        yield Finding("fault", f"The upkeep job {run.name} failed ({cause}). The workers' log has the traceback.")
    if late:
        yield Finding("fault", f"Upkeep is overdue: {', '.join(late)}. Check that the workers can reach Redis.")
    if not failed and not late:
        yield Finding("ok", f"All {len(runs)} upkeep jobs are on time.")
