import contextlib
import io
import itertools
import threading
from datetime import UTC, datetime

import pytest
from django.core.management import CommandError, call_command
from django.test import override_settings
from standardwebhooks import Webhook, WebhookVerificationError

from agent_reach import current_task
from tests.support import Reply, free_port

SECRET = "whsec_c2VjcmV0IG9mIHRoZSBhZ2VudA=="


@pytest.fixture
def effects(tmp_path):
    (tmp_path / "effects").touch()
    return tmp_path / "effects"


@pytest.fixture
def careful(new_agent, effects, monkeypatch):
    """Start an agent that refuses what it should, and lets `handle(task_id, act)` decide about the rest."""
    monkeypatch.setenv("REACH_SIGNING_SECRET", SECRET)
    numbers = itertools.count(1)

    def act():
        with effects.open("a") as file:
            file.write("effect\n")
        return {"number": next(numbers)}

    def careful(handle):
        def reply(delivery):
            try:
                Webhook(SECRET).verify(delivery.raw, dict(delivery.headers))
            except WebhookVerificationError:
                return Reply(status=401)
            if datetime.fromisoformat(delivery["start_before"]) < datetime.now(UTC):
                return Reply(status=408)
            return handle(delivery["task_id"], act)

        return new_agent(reply)

    return careful


def check(url, *options, capability="note.save"):
    output, status = io.StringIO(), 0
    try:
        call_command("check-agent", url, *options, *(["--capability", capability] if capability else []), stdout=output)
    except SystemExit as exit:
        status = exit.code
    lines = output.getvalue().splitlines()
    not_ok = {line[9:34].strip(): line.split()[0] for line in lines if line.startswith(("fault", "unclear"))}
    return status, not_ok, lines[lines.index("") + 1]


def remembering(forget_when=lambda: False):
    results, lock = {}, threading.Lock()

    def handle(task_id, act):
        with lock:
            if task_id not in results or forget_when():
                results[task_id] = act()
            return results[task_id]

    return handle


def test_an_agent_that_remembers_task_ids_is_safe(careful, effects):
    agent = careful(remembering())
    status, not_ok, verdict = check(agent.url)
    assert (status, not_ok) == (0, {})
    assert verdict.startswith("Safe to mark idempotent for note.save, judging by its answers alone, if it also")
    verdict = check(agent.url, "--count", f"wc -l < {effects}", "--restart", "true")[2]
    assert verdict == "Safe to mark idempotent for note.save, judging by the count of effects."


def test_an_agent_that_acts_again_is_not(careful):
    status, not_ok, verdict = check(careful(lambda task_id, act: act()).url)
    assert (status, not_ok) == (1, {"duplicate": "fault", "duplicates at once": "fault"})
    assert verdict.startswith("Not safe")


@pytest.mark.parametrize("status", [200, 202])
def test_echoes_and_202s_prove_nothing_until_effects_are_counted(careful, effects, status):
    agent = careful(lambda task_id, act: act() and Reply({"done": task_id}, status=status))
    assert check(agent.url)[2].startswith("Not shown to be idempotent")
    assert check(agent.url, "--count", "echo 0", "--settle", "0")[1]["count"] == "unclear"
    assert check(agent.url, "--count", f"wc -l < {effects}", "--settle", "0")[2].startswith("Not safe")


def test_looking_before_acting_is_caught_by_duplicates_at_once(careful):
    results, two_have_looked = {}, threading.Barrier(2)

    def handle(task_id, act):
        if task_id in results:
            return results[task_id]
        if len(results) == 1:
            with contextlib.suppress(threading.BrokenBarrierError):
                two_have_looked.wait(2)
            two_have_looked.abort()
        result = results[task_id] = act()
        return result

    assert check(careful(handle).url)[1] == {"duplicates at once": "fault"}


def test_memory_that_a_restart_wipes_is_caught(careful, tmp_path):
    agent = careful(remembering(forget_when=(tmp_path / "restarted").exists))
    assert check(agent.url, "--restart", f"touch {tmp_path}/restarted")[1] == {"duplicate after restart": "fault"}


def test_a_registered_agent_needs_only_its_url_and_carelessness_is_listed(api, name, new_agent):
    agent = new_agent(lambda delivery: Reply(status=500) if len(delivery.raw) > 100_000 else {"ok": True})
    api.register(name, [name], agent.url, capabilities=[{"name": name, "input_schema": {"required": ["text"]}}])
    status, not_ok, _ = check(agent.url, "--payload", '{"text": "x"}', capability=None)
    faults = ["wrong signature", "no signature", "old signature", "late delivery", "1 MiB payload"]
    assert (status, not_ok) == (
        1,
        dict.fromkeys(faults, "fault") | {"duplicate": "unclear", "duplicates at once": "unclear"},
    )
    assert all("text" in delivery["payload"] for delivery in agent.deliveries)
    with pytest.raises(CommandError, match=r"payload\.text"):
        check(agent.url, capability=None)


def test_faults_in_the_call_are_one_clear_line(careful):
    agent = careful(remembering())
    with pytest.raises(CommandError, match="An ordinary delivery failed: no reply"):
        check(f"http://127.0.0.1:{free_port()}/")
    with pytest.raises(CommandError, match="`--payload` must be a JSON object"):
        check(agent.url, "--payload", "[]")
    with pytest.raises(CommandError, match="must print one whole number"):
        check(agent.url, "--count", "echo many")
    with override_settings(REACH_HOST="0.0.0.0"), pytest.raises(CommandError, match="REACH_ENDPOINT_ALLOW"):
        check(agent.url)
    assert agent.deliveries == []


def test_an_sdk_agent_passes(make_agent, serve, port, name):
    agent, numbers = make_agent(url=f"http://127.0.0.1:{port}/"), {}

    @agent.tool(name)
    def save(text: str):
        return numbers.setdefault(current_task().task_id, len(numbers))

    serve(agent)
    assert check(f"http://127.0.0.1:{port}", "--payload", '{"text": "x"}', capability=None)[:2] == (0, {})
