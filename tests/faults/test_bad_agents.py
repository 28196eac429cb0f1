import pytest

from tests.faults import misbehaviour
from tests.support import wait_for

RESULT = {"text": "完成"}


@pytest.fixture
def answered(api, admin, name, new_agent):
    """The task of an action whose first agent misbehaves. A second one stands by, and must be left alone."""

    def run(misbehave, timeout_ms=30_000):
        async def reply(delivery):
            return await misbehave(delivery.request, RESULT)

        bad, standby = new_agent(reply), new_agent()
        api.register(name, [name], bad.url)
        api.register(f"{name}-standby", [name], standby.url, load_level=0.9)
        admin.ok("PUT", f"/capabilities/{name}", {"timeout_ms": timeout_ms})
        task = api.run(name)
        wait_for(lambda: bad.deliveries and not bad.in_flight, message="the connection to be closed")
        assert (len(bad.deliveries), standby.deliveries) == (1, [])
        assert api.ok("GET", f"/agents/{name}")["in_flight"] == 0
        return task

    return run


@pytest.mark.parametrize("misbehave", misbehaviour.LEAVE_DOUBT)
def test_an_answer_that_says_nothing_sure_goes_to_a_person(answered, misbehave):
    never_ends = misbehave in (misbehaviour.hang, misbehaviour.drip)
    task = answered(misbehave, 1000) if never_ends else answered(misbehave)
    assert (task["status"], task["reason"], task["effect_possible"]) == ("manual", "outcome_unknown", True)
    assert task["attempts"][0]["error"]


@pytest.mark.parametrize("misbehave", [misbehaviour.huge, misbehaviour.bomb, misbehaviour.unknown_charset])
def test_a_success_counts_though_its_body_cannot_be_kept(answered, misbehave):
    task = answered(misbehave)
    assert (task["status"], task["reason"], task["result"]) == ("succeeded", "result_not_kept", None)


def test_a_compressed_result_is_unpacked(answered):
    assert answered(misbehaviour.compressed)["result"] == RESULT


def test_bytes_that_are_no_text_are_kept_escaped(answered):
    assert answered(misbehaviour.undecodable)["result"] == "\\xff\\xfe\x00\\xed\\xa0\\x80"
