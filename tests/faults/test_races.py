"""A cancellation, a receipt, the reaper and an operator all want to settle one accepted action."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import Reply, wait_for

RIVALS = ("cancel", "receipt", "reaper", "operator")
ENDS = {"cancel": ("cancelled", None), "receipt": ("succeeded", "by agent"), "operator": ("succeeded", "by hand")}


class Race:
    """Each rival's method returns whether it was told that it had settled the task."""

    def __init__(self, api, admin, capability):
        self._api, self._admin = api, admin
        self._path = f"/tasks/{api.submit(capability)['task_id']}"
        wait_for(lambda: self.task["reason"] == "awaiting_receipt")
        self._attempt = {"attempt_id": self.task["attempts"][0]["attempt_id"]}

    @property
    def task(self):
        return self._api.ok("GET", self._path)

    def cancel(self):
        return self._won(self._api, "cancel", {})

    def receipt(self):
        return self._won(self._api, "receipt", self._attempt | {"status": "succeeded", "result": "by agent"})

    def operator(self):
        return self._won(self._admin, "resolve", {"action": "complete", "result": "by hand"})

    def reaper(self):
        self.hurry_the_reaper()
        wait_for(lambda: self.task["attempts"][0]["finished_at"], 40)
        return False

    def hurry_the_reaper(self):
        self._won(self._api, "receipt", self._attempt | {"status": "running", "timeout_ms": 1})

    def _won(self, client, action, body):
        response = client.post(f"{self._path}/{action}", json=body)
        assert response.status_code in (200, 409), response.text
        return response.is_success

    def assert_settled_by(self, winner):
        task = self.task
        assert (task["status"], task["result"]) == ENDS[winner]
        assert len(task["attempts"]) == 1
        assert task["effect_possible"] or winner == "receipt"
        assert task["attempts"][0]["evidence"] or winner == "receipt"
        entries = self._admin.ok("GET", "/audit", task_id=task["task_id"])["items"]
        assert {entry["status"] for entry in entries} & {"succeeded", "failed", "cancelled"} == {task["status"]}


@pytest.fixture
def new_race(api, admin, name, new_agent):
    agent = new_agent(Reply(status=202))
    api.register(name, [name], agent.url)
    admin.ok("PUT", "/capabilities/" + name, {"side_effect": True})
    yield lambda: Race(api, admin, name)
    assert len(agent.task_ids) == len(set(agent.task_ids))
    assert api.ok("GET", f"/agents/{name}")["in_flight"] == 0


def test_in_each_order_the_first_who_may_settle_it_wins(new_race):
    def play(order):
        race = new_race()
        winners = [rival for rival in order if getattr(race, rival)()]
        in_the_queue = order.index("reaper") < order.index("operator")
        first = next(rival for rival in order if rival in ("cancel", "receipt", in_the_queue and "operator"))
        assert winners == [first], order
        race.assert_settled_by(first)

    with ThreadPoolExecutor(24) as threads:
        list(threads.map(play, itertools.permutations(RIVALS)))


def test_all_at_once_exactly_one_wins(new_race):
    def play(number):
        race, start = new_race(), threading.Barrier(len(ENDS))
        race.reaper() if number % 2 else race.hurry_the_reaper()

        def strike(rival):
            start.wait(30)
            return getattr(race, rival)()

        with ThreadPoolExecutor(len(ENDS)) as rivals:
            (winner,) = itertools.compress(ENDS, rivals.map(strike, ENDS))
        race.assert_settled_by(winner)

    with ThreadPoolExecutor(12) as threads:
        list(threads.map(play, range(24)))
