"""Times every console page and filter on a seeded installation: `python -m benchmarks.console`.

Each request loads the whole page, which no other request shares; a live refresh costs less.
"""

import argparse
import statistics
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta
from typing import Any

import httpx

from benchmarks.service import Service, running

TARGET_MS = 100


def pages(service: Service) -> list[str]:
    def first(column: str, where: str) -> Any:
        tables = "dispatch_task join dispatch_taskstate using (seq)"
        return service.ask(f"select {column} from {tables} where {where} order by seq limit 1")

    def hours_ago(hours: int) -> str:
        return f"{datetime.now(UTC) - timedelta(hours=hours):%Y-%m-%dT%H:%M}"

    middle = service.ask("select max(seq) / 2 from dispatch_task")
    retried, parked = first("task_id", "attempt_count = 2"), first("task_id", "reason = 'attempts_exhausted'")
    trace, large_trace = first("trace_id", f"seq > {middle}"), first("trace_id", "true")
    hour = f"since={hours_ago(13)}&until={hours_ago(12)}"
    queries = {
        "/": ["", "period=1h", "period=24h", "period=7d"],
        "/agents/": ["", "show=dead", "show=fruitless", "skill=work.3", "q=agent-42"],
        "/agents/details/": ["id=agent-1"],
        "/routing/": ["", "capability=work.1"],
        "/routing/preview/": ["skill_match=0.5&affinity=0.6&availability=0.3&reliability=0.3"],
        "/capabilities/": ["", "show=waiting", "show=uncovered"],
        "/tasks/": [
            *("", f"cursor={middle}", "capability=work.0", "capability=work.49", "capability=none", "agent=agent-7"),
            *(f"status={status}" for status in ("pending", "running", "retry", "manual", "succeeded", "failed")),
            *("status=cancelled", "source=team-3", "source=agent-9", "reason=rejected", "reason=denied"),
            *(f"trace_id={trace}", f"trace_id={large_trace}", "business_key=order-5000"),
            *(f"since={hours_ago(1)}", f"until={hours_ago(23)}", hour, f"status=failed&{hour}"),
            *("status=failed&capability=work.49", "status=manual&capability=work.3", "status=failed&agent=agent-7"),
            # Both filters match many tasks, and no task matches both.
            *("capability=work.0&source=team-1", "status=succeeded&capability=report.build"),
        ],
        "/queue/": ["", "reason=no_agent", "reason=needs_approval", "capability=work.3", f"cursor={middle}"],
        "/queue/bulk/new/": ["status=manual", "status=manual&capability=contract.review&reason=no_agent", ""],
        "/audit/": [
            *("", f"cursor={middle}", f"task_id={retried}", f"trace_id={trace}", f"trace_id={large_trace}"),
            *("principal=team-3", "principal=none", "tenant=none", "capability=work.49", "action=task.cancelled"),
            *(hour, "principal=team-1&capability=work.0", "action=task.cancelled&capability=work.49"),
        ],
        "/jump/": ["q=order-5000"],
    }
    return [
        *(f"{path}?{query}".removesuffix("?") for path, choices in queries.items() for query in choices),
        *(f"/tasks/{retried}/", f"/tasks/{parked}/", f"/tasks/{parked}/dialog/"),
        *(f"/traces/{trace}/", f"/traces/{large_trace}/", "/queue/bulk/"),
        *("/capabilities/work.0/", "/capabilities/report.build/", "/alerts/", "/channels/", "/agents/new/"),
        *("/access/", "/access/users/", "/system/", "/system/settings/", "/account/"),
    ]


def measure(service: Service, link: str, repeats: int) -> int:
    """Prints a line for each page. Returns how many failed or missed the target."""
    missed = 0
    print(f"{'p50 ms':>7} {'p95 ms':>7}  page")
    with httpx.Client(base_url=service.url, timeout=60, trust_env=False) as browser:
        browser.get(link)
        for path in pages(service):
            response = browser.get(path, follow_redirects=True)  # loads the templates
            if not response.is_success or response.url.path == "/login/":
                print(f"{'':>15}  {path}  FAILED: {response.status_code} at {response.url.path}")
                missed += 1
                continue
            times = [browser.get(path).elapsed.total_seconds() * 1000 for _ in range(repeats)]
            p95 = statistics.quantiles(times, n=20, method="inclusive")[-1]
            missed += p95 >= TARGET_MS
            print(
                f"{statistics.median(times):7.1f} {p95:7.1f}  {path}{'  SLOW' if p95 >= TARGET_MS else ''}", flush=True
            )
    return missed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to benchmarks.seed.")
    parser.add_argument("--repeats", type=int, default=20)
    options, sizes = parser.parse_known_args()
    with running() as service:
        started = time.monotonic()
        link = subprocess.check_output([sys.executable, "-m", "benchmarks.seed", *sizes], env=service.env, text=True)
        stored = service.ask("select count(*) from dispatch_taskstate")
        print(f"Seeded {stored:,} tasks in {time.monotonic() - started:.0f} s.")
        missed = measure(service, link.strip(), options.repeats)
    sys.exit(f"{missed} pages failed, or took {TARGET_MS} ms or more at p95." if missed else 0)


if __name__ == "__main__":
    main()
