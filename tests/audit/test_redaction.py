import json
import uuid
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from audit.redaction import mask, redact, summarize

quick = settings(derandomize=True, max_examples=200, deadline=None, database=None)

BY_SHAPE = [
    "rk_" + "Ab3-_x" * 7,
    "whsec_" + "Ab3+/x" * 7 + "==",
    "sk-proj-" + "aB3x" * 10,
    "ghp_" + "aB3x" * 9,
    "xoxb-" + "12ab-" * 6,
    "AKIA" + "QWERTYUIOPASDFGH",
    "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0." + "c2lnbmF0dXJl" * 3,
    "-----BEGIN RSA PRIVATE KEY-----\n" + "MIIEow\n" * 90 + "-----END RSA PRIVATE KEY-----",
    "first.last+tag@mail.example.co.uk",
    "first.last%40example.com",
    "13812345678",
    "138 1234 5678",
    "+86 138-1234-5678",
    "8613812345678",
    "１３８１２３４５６７８",
    "010-62345678",
    "(415) 555-0132",
    "415.555.0132",
    "+1 415 555 0132",
    "+442079460958",
    "4111111111111111",
    "4111 1111 1111 1111",
    "3782 822463 10005",
    "6222021234567890123",
    "11010519491231002X",
    "078-05-1120",
]


@pytest.mark.parametrize("secret", BY_SHAPE)
@pytest.mark.parametrize("sentence", ["{}", "use {} today", "请联系{}谢谢", "('{}')"])
def test_a_secret_is_known_by_its_shape(secret, sentence):
    masked = mask(sentence.format(secret))
    assert masked in [sentence.format(f"[{kind}]") for kind in ("redacted", "email", "phone", "card", "id")]


@pytest.mark.parametrize(
    "text",
    [
        "password=hunter2&x=1",
        "DB_PASSWORD: hunter2",
        "Authorization: Basic hunter2",
        "Invalid API key: hunter2",
        "sent Bearer hunter2",
        "Basic dTphunter2==",
        "Cookie: theme=dark; sid=hunter2",
        "我的密码：hunter2，谢谢",
        "postgres://app:hunter2@db/x",
        "redis://:p@ss/hunter2@cache",
        "https://hunter2@git.example.com/repo",
        "https://api.example.com/?key=hunter2",
        "https://hooks.slack.com/services/T0/B0/hunter2",
        "{'apiKey': 'a hunter2'}",
        '{"token": "a\\" hunter2"}',
        '{"credentials": {"user": "}", "x": ["hunter2"]}}',
        '{"secret": "never closed hunter2',
        json.dumps({"密码": "hunter2"}),
        json.dumps({"body": json.dumps({"password": 'a" hunter2'})}),
        json.dumps({"log": "first\npwd=hunter2"}),
    ],
)
def test_a_secret_is_known_by_its_place(text):
    assert "hunter2" not in mask(text)
    assert "hunter2" not in summarize({"note": text})


def test_what_follows_a_secret_is_kept():
    assert mask('{"token": "a\\\\", "n": 1, "pin": 1234}') == '{"token": "[redacted]", "n": 1, "pin": [redacted]}'
    assert mask("user=ann&password=x&page=2") == "user=ann&password=[redacted]&page=2"


@pytest.mark.parametrize(
    "text",
    [
        "2027-01-02T09:52:50.123456+08:00",
        "2027-01-02 09:52:50 +0000",
        "20270102095250",
        "1798883570",
        "1798883570123",
        "0.13812345678",
        "192.168.100.200",
        "v1.2.3 took 1500 ms",
        "00-4bf92f13812345678a3ce929d0e0e473-a13812345678bcde-01",
        "task 41111111-1111-1111-1111-13812345678a failed",
        "http://127.0.0.1:8080/run",
        "http://agent:8080",
        "summarize@2.1",
        "max_tokens=100 business_key=order-7",
        "a Bearer token or Basic authentication is required",
        "work_is_done_and_nothing_is_left",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert mask(text) == text


@quick
@given(st.uuids(), st.datetimes(datetime(2001, 1, 1), datetime(2039, 1, 1), timezones=st.just(UTC)))
def test_ids_and_times_survive(identifier: uuid.UUID, moment: datetime):
    seconds = moment.timestamp()
    text = f"{identifier} and {identifier.hex} at {moment.isoformat()}, {seconds}"
    assert mask(text) == text
    assert redact([seconds, int(seconds)]) == [seconds, int(seconds)]


def test_fields_are_hidden_at_any_depth():
    value = {"a": [{"X-Api-Key": {"k": 1}, "homeAddress": "1 Main St", "hotel": "Ritz", "has_password": True}]}
    hidden = {"X-Api-Key": "[redacted]", "homeAddress": "[redacted]", "hotel": "Ritz", "has_password": True}
    assert redact(value, ["home_address"]) == {"a": [hidden]}
    assert json.loads(summarize(value, ["home_address"])) == {"a": [hidden]}
    assert value["a"][0]["homeAddress"] == "1 Main St"


def test_a_named_field_is_hidden_in_text_too():
    assert mask('{"home address": "1 Main St"}', fields=["home address"]) == '{"home address": "[redacted]"}'


def test_numbers_are_masked_as_their_text_would_be():
    numbers = [13812345678, Decimal("13812345678.0"), 4111111111111111, 110105194912310021, 42, Decimal("1.10")]
    assert redact(numbers) == ["[phone]", "[phone]", "[card]", "[id]", 42, Decimal("1.10")]
    assert summarize(numbers) == '["[phone]","[phone]","[card]","[id]",42,1.10]'


def test_an_address_may_have_a_chinese_name():
    assert mask("发给 张三@example.com。") == "发给 [email]。"


def test_keys_are_masked_and_none_is_lost():
    assert redact({"a@example.com": 1, "b@example.com": 2}) == {"[email]": 1, "[email] 2": 2}


@pytest.mark.parametrize("secret", BY_SHAPE)
def test_no_cut_shows_half_a_secret(secret):
    # The long password shrinks when masked, which pulls text from beyond the limit into view.
    for length in range(230, 300, 3):
        text = f"password={'p' * length} {secret} " + "and so on " * 50
        assert secret[:5] not in mask(text, 60)
    for limit in range(1, 30):
        assert secret[:3] not in mask(f"see {secret}", limit)


@pytest.mark.parametrize("unit", ["a", "1", "1 ", "a@", "a.", "://a:", "pwd:[", 'pwd:"\\', "eyJ", "-----BEGIN ", "\\"])
def test_repetitive_text_does_not_stall(unit):
    # A quadratic pattern would need hours for this, and so run into the suite's timeout.
    assert mask("@ 12345678 " + unit * (200_000 // len(unit))).startswith("@ ")


def test_a_summary_reads_only_the_start_of_a_large_value():
    class Unread:
        def __str__(self):
            raise AssertionError("read past the end of the summary")

    deep = []
    for _ in range(5000):
        deep = [deep]
    for value in ([*range(1000), Unread()], {"text": "x" * 2**20, "k" * 2**20: 1}, deep):
        assert len(summarize(value)) <= 300


any_text = st.text(st.characters(exclude_categories=()) | st.sampled_from('\0\ud800"\\:=@1'))
any_json = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.decimals() | any_text,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(any_text, inner, max_size=4),
    max_leaves=8,
)


@quick
@given(any_json, any_text, st.integers(1, 50))
def test_results_can_be_stored(value, text, limit):
    assert len(summarize(value)) <= 300
    assert len(mask(text, limit)) <= limit
    for result in (summarize(value), mask(text, limit), json.dumps(redact(value), ensure_ascii=False, default=str)):
        assert b"\0" not in result.encode()
