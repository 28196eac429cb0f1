import subprocess
import sys

from django.conf import settings
from django.db.models import Count

from dispatch.models import Ready, TaskState
from tests.support import clean_environment


def test_the_benchmarks_seed_fits_the_tables_and_refuses_an_installation_in_use(fresh_db, tmp_path):
    env = clean_environment(
        DATABASE_URL=settings.DATABASE_URL, REACH_SECRET_KEY=settings.SECRET_KEY, REACH_DATA_DIR=tmp_path
    )
    command = [sys.executable, "-m", "benchmarks.seed", "--tasks=200", "--waiting=30", "--parked=10"]
    first, second = (
        subprocess.run(command, env=env, cwd=settings.BASE_DIR, capture_output=True, text=True) for _ in range(2)
    )

    assert first.stdout.startswith("/login/"), first.stderr
    assert "is in use" in second.stderr
    counts = dict(TaskState.objects.values_list("status").annotate(Count("pk")))
    assert (sum(counts.values()), counts["pending"], counts["manual"], Ready.objects.count()) == (240, 30, 10, 30)
