"""How quick the machine is just now."""

import random
import statistics
import timeit


def memory_ns() -> int:
    """The time to reach one of many scattered objects.

    On a shared host the neighbours take the processor's cache. Every rate can then halve while arithmetic hardly slows.
    """
    scattered = [[number] for number in range(200_000)]
    random.Random(1).shuffle(scattered)
    runs = timeit.repeat(lambda: [entry[0] for entry in scattered], number=1, repeat=9)
    return round(statistics.median(runs) / len(scattered) * 1e9)
