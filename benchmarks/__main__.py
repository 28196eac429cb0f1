"""Runs the named scenarios, or all, and prints one line of JSON for each. Run nothing else meanwhile."""

import argparse
import gc
import json
import resource
import timeit

import uvloop

from benchmarks import scenarios, service


def yardstick_ms() -> int:
    """A fixed piece of work. A shared machine's speed can halve, and this shows when it has."""
    return round(1000 * timeit.timeit(lambda: {number & 0xFFFF: str(number) for number in range(2_000_000)}, number=1))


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
    before = yardstick_ms()
    with service.running(workers=2 if known[name] is scenarios.strained else 1) as running:
        figures = uvloop.run(known[name](running))
    print(json.dumps({"scenario": name, **figures, "yardstick_ms": [before, yardstick_ms()]}), flush=True)
