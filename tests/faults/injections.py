"""The faults. Each takes the cluster and its victim, undoes itself, and returns False if it found nothing to hit."""

import itertools
import random
import signal
import time

import redis

from dispatch.worker.lease import LEASE_SECONDS
from reach_site.embedded.server import Server
from tests.faults.cluster import crash

LONGER_THAN_A_LEASE = LEASE_SECONDS + 2
_BOOT_SECONDS = 2
_STOP_SECONDS = 90


def kill(cluster, process):
    process.kill()
    time.sleep(0.5)
    _start(process)


def terminate(cluster, process):
    process.ask_to_stop()
    stopped = process.wait(_STOP_SECONDS)
    _start(process)
    assert stopped, f"{process.name} was still running {_STOP_SECONDS} s after it was asked to stop"


def freeze(cluster, process):
    process.send(signal.SIGSTOP)
    time.sleep(LONGER_THAN_A_LEASE)
    process.send(signal.SIGCONT)


def cut_off(cluster, process):
    cluster.proxy(process).cut_off()
    time.sleep(LONGER_THAN_A_LEASE)
    cluster.proxy(process).heal()


def lose_commit_answer(marker):
    def inject(cluster, process):
        lost = cluster.proxy(process).lose_commit_answer(marker).wait(15)
        cluster.proxy(process).heal()
        return lost

    return inject


def crash_and_recover(cluster, postgres):
    crash(postgres)
    postgres.start()


def flush(cluster, valkey):
    with redis.Redis.from_url(valkey.url) as client:
        client.flushall()


def cut_subscriptions(cluster, valkey):
    with redis.Redis.from_url(valkey.url) as client:
        for _ in range(50):
            if client.client_kill_filter(_type="pubsub"):
                return True
            time.sleep(0.1)
    return False


def _start(process):
    process.start()
    if not isinstance(process, Server):  # whose start has waited for it
        time.sleep(_BOOT_SECONDS)


FAULTS = {
    "worker: SIGKILL": kill,
    "worker: SIGTERM": terminate,
    "worker: SIGSTOP": freeze,
    "worker: cut off from Postgres": cut_off,
    "worker: answer to a claim's commit lost": lose_commit_answer(b"attempt.started"),
    "worker: answer to an outcome's commit lost": lose_commit_answer(b"attempt.finished"),
    "web: SIGKILL": kill,
    "web: SIGTERM": terminate,
    "web: SIGSTOP": freeze,
    "web: answer to a submission's commit lost": lose_commit_answer(b'{\\"work\\":'),
    "Redis: SIGKILL": kill,
    "Redis: flushed": flush,
    "Redis: subscriptions cut": cut_subscriptions,
    "Postgres: crash": crash_and_recover,
    "Postgres: restart": terminate,
}


def plan(stack, seed, count):
    """(fault, victim) pairs. The first round holds every fault once."""
    groups = {"worker": stack.workers, "web": stack.webs, "Redis": [stack.valkey], "Postgres": [stack.postgres]}
    victims, dice, faults = {name: itertools.cycle(group) for name, group in groups.items()}, random.Random(seed), []
    for number in range(count):
        # Reaping waits for a calm spell after each outage of Postgres, and would never be tested without them.
        kinds = [name for name in FAULTS if number % 2 == 0 or not name.startswith("Postgres")]
        faults += dice.sample(kinds, len(kinds))
    return [(name, next(victims[name.partition(":")[0]])) for name in faults[:count]]
