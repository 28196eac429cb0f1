import asyncio
import socket

import pytest

from dispatch.models import Channel
from dispatch.services.channels import announce
from dispatch.transports import guard
from dispatch.transports.channel import sending
from dispatch.transports.channel.addressing import addressed
from tests.support import Reply, wait_for
from tests.support.fixtures import stack_factory


@pytest.fixture(scope="module")
def own_stack(servers, tmp_path_factory):
    with stack_factory(servers, tmp_path_factory) as new_stack:
        yield new_stack(workers=2)


@pytest.fixture
def use(own_stack):
    """Sets the channels up, in the order given, and returns an admin's client."""
    admin = own_stack.key(admin=True)

    def use(fallback=True, timeout_ms=15_000, **urls):
        settings = {"channel_priority": list(urls), "fallback_allowlist": ["notify.send"] * fallback}
        admin.ok("PUT", "/routing", settings)
        admin.ok("PUT", "/capabilities/notify.send", {"timeout_ms": timeout_ms, "max_attempts": 1})
        for name, url in urls.items():
            admin.ok("PUT", f"/channels/{name}", {"url": url})
        return admin

    yield use
    for channel in admin.ok("GET", "/channels")["items"]:
        admin.ok("DELETE", f"/channels/{channel['name']}")
    assert admin.get("/agents/channels").status_code == 404


def notify(admin, **payload):
    return admin.run("notify.send", {"content": "发货了 <b>&", **payload})


def steps(task):
    return [(step["channel"], step["outcome"]) for step in task["result"]["steps"]]


def test_a_refused_notification_goes_by_the_next_channel(use, webhook, mailbox):
    gone, forbidding = webhook(), webhook(Reply(status=403))
    gone.stop()
    task = notify(use(gone=gone.channel, im=forbidding.channel, mail=mailbox.url), target="li@example.com", title="Hi")
    assert steps(task) == [("gone", "errored"), ("im", "errored"), ("mail", "succeeded")]
    ((recipients, message),) = mailbox.messages
    assert (recipients, message["Subject"]) == (["li@example.com"], "Hi")
    assert "发货了 <b>&" in message.get_body(["plain"]).get_content()
    assert forbidding.deliveries[0]["target"] == "li@example.com"


@pytest.mark.parametrize(
    "reply", [Reply(hang=True), Reply(reset=True), Reply(status=500)], ids=["hang", "reset", "500"]
)
def test_a_notification_in_doubt_is_not_sent_again(use, webhook, mailbox, reply):
    im = webhook(reply)
    task = notify(use(timeout_ms=2000, im=f"{im.channel}?retry=2&optional=yes", mail=mailbox.url))
    assert (task["status"], task["reason"], task["effect_possible"]) == ("manual", "outcome_unknown", True)
    assert (len(im.deliveries), mailbox.messages) == (1, [])


def test_mail_moves_on_when_refused_but_not_when_the_answer_is_lost(use, webhook, mailbox):
    sms = webhook()
    admin = use(timeout_ms=2000, mail=mailbox.url, sms=sms.channel)
    assert steps(notify(admin, target="nobody@example.com")) == [("mail", "rejected"), ("sms", "succeeded")]
    mailbox.answer = "451 Try later"
    assert steps(notify(admin)) == [("mail", "errored"), ("sms", "succeeded")]
    mailbox.hangs = True
    assert notify(admin)["reason"] == "outcome_unknown"
    assert (len(mailbox.messages), len(sms.deliveries)) == (2, 2)


def test_a_server_that_never_greets_is_passed_over_and_gets_nothing_later(use, webhook):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"mailto://127.0.0.1:{silent.getsockname()[1]}?from=reach@example.com"
        task = notify(use(timeout_ms=3000, mail=url, sms=webhook().channel))
        assert steps(task) == [("mail", "errored"), ("sms", "succeeded")]
        with silent.accept()[0] as late, late.makefile("rwb", 0) as talk:
            talk.write(b"220 at last\r\n")
            heard = []
            for line in talk:
                heard.append(line[:4].upper())
                talk.write(b"250 OK\r\n")
        assert b"RCPT" in heard
        assert b"DATA" not in heard


def test_without_the_allowlist_a_failure_stays_on_its_channel(use, webhook, mailbox):
    task = notify(use(fallback=False, im=webhook(Reply(status=403)).channel, mail=mailbox.url))
    assert (task["reason"], task["error"], mailbox.messages) == ("attempts_exhausted", "im: errored: HTTP 403", [])


def test_order_addresses_and_health_choose_the_channel(use, webhook):
    im, sms = webhook(), webhook()
    admin = use(im=im.channel, sms=sms.channel)
    assert steps(notify(admin, channel="sms")) == [("sms", "succeeded")]
    assert steps(notify(admin, target={"sms": "+15550100"})) == [("im", "no_address"), ("sms", "succeeded")]
    assert notify(admin, target={"fax": "1"})["status"] == notify(admin, channel="fax")["status"] == "failed"
    im.reply = Reply(status=403)
    for count in range(1, 6):
        notify(admin)
        wait_for(lambda count=count: Channel.objects.get(name="im").failures == count)
    assert steps(notify(admin)) == [("im", "unhealthy"), ("sms", "succeeded")]
    im.reply = Reply()
    assert admin.ok("POST", "/channels/im/test")["outcome"] == "succeeded"
    wait_for(lambda: admin.ok("GET", "/channels")["items"][0]["healthy"])


def test_a_target_is_one_recipient_and_nothing_else(use, mailbox):
    admin = use(mail=mailbox.url)
    for target in (
        "a@example.com,b@example.com",
        "a@example.com&bcc=b@example.com",
        "a@example.com\nBcc:b",
        {"mail": "a/b"},
    ):
        sent = admin.post(
            "/tasks", json={"target_capability": "notify.send", "payload": {"content": "x", "target": target}}
        )
        assert sent.json()["code"] == "payload_invalid"
    assert notify(admin, target="not-a-mailbox")["error"] == "mail: no_address"
    admin.ok("PUT", "/capabilities/notify.send", {"input_schema": {}})
    assert notify(admin, target="a@example.com,b@example.com")["status"] == "failed"
    admin.ok("PUT", "/capabilities/notify.send", {"input_schema": None})
    assert mailbox.messages == []


def test_a_target_replaces_the_recipients_of_real_services():
    """Nothing is sent here."""
    sms, group = f"twilio://AC{'a' * 32}:{'b' * 32}@15550100000/15550100001", "feishu://abc123"
    assert [number for _, number in addressed(sms, "+15550100002").targets] == ["+15550100002"]
    assert addressed(sms, "li@example.com") is None
    assert addressed("tgram://123456789:abcdefg_hijklmnop/100", "200").targets == [(200, None)]
    assert addressed(group, "li@example.com") is None
    assert addressed("dingtalk://abcdefgh12345", "13800138000") is None
    assert addressed(group, "li@example.com", named=True) is not None


def test_the_address_guard_covers_channels(webhook, monkeypatch):
    monkeypatch.setattr(guard, "_is_loopback", lambda host: False)  # as if the service listened beyond loopback
    monkeypatch.setattr(sending, "_note_health", lambda *_: None)
    im = webhook()
    outcome = asyncio.run(announce(Channel(name="im", url=im.channel), "title", "body"))
    assert (outcome.kind, im.deliveries) == ("errored", [])
    assert "REACH_ENDPOINT_ALLOW" in outcome.error


def test_a_url_is_checked_and_never_shown(use, own_stack, webhook):
    admin = use(im=webhook(Reply(status=403)).channel)
    refused = admin.put("/channels/other", json={"url": "nonsense://hook-secret-path"})
    assert refused.status_code == 422
    assert own_stack.key().get("/channels").status_code == 403
    seen = [refused.text, notify(admin), *(admin.get(path).text for path in ("/channels", "/audit", "/configuration"))]
    assert "channel.created" in str(seen)
    assert "hook-secret-path" not in str([seen, [process.output() for process in own_stack.processes]])
