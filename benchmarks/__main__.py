"""Runs the named scenarios, or all, and prints one line of JSON for each. Run nothing else meanwhile."""

import argparse
import gc
import json
import resource

import uvloop

from benchmarks import scenarios, service
from benchmarks.yardstick import memory_ns

known = {scenario.__name__: scenario for scenario in scenarios.ALL}
parser = argparse.ArgumentParser(
    prog="python -m benchmarks",
    description=__doc__,
    epilog="\n".join(f"{name:12} {scenario.__doc__}" for name, scenario in known.items()),
    formatter_class=argparse.RawDescriptionHelpFormatter,
)
parser.add_argument("names", nargs="*", metavar="SCENARIO")
names = parser.parse_args().names or list(known)
if unknown := set(names) - known.keys():
    parser.error(f"no such scenario: {', '.join(unknown)}")

resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
gc.freeze()
gc.set_threshold(50_000)  # or our own pauses would count as the service's
for name in names:
    before = memory_ns()
    with service.running(workers=2 if known[name] is scenarios.strained else 1) as running:
        figures = uvloop.run(known[name](running))
    print(json.dumps({"scenario": name, **figures, "memory_ns": [before, memory_ns()]}), flush=True)
