import json
import logging
import sys

from audit.logs import JsonFormatter


def line(message, *args, **attributes):
    record = logging.makeLogRecord({"name": "reach", "levelname": "INFO", "msg": message, "args": args, **attributes})
    text = JsonFormatter().format(record)
    assert len(text.encode().splitlines()) == 1
    return json.loads(text)


def test_a_line_is_masked_and_keeps_its_ids():
    logged = line("call %s\nnow", "13812345678", task_id="13912345678", trace_id="t-1", api_key="x", attempt=2)
    assert logged.pop("time").endswith("+00:00")
    assert logged == {
        "level": "info",
        "logger": "reach",
        "message": "call [phone]\nnow",
        "task_id": "13912345678",
        "trace_id": "t-1",
        "api_key": "[redacted]",
        "attempt": 2,
    }


def test_a_traceback_is_masked():
    try:
        raise ConnectionError("postgres://app:" + "hunter2@db/x")
    except ConnectionError:
        logged = line("lost", exc_info=sys.exc_info())
    assert logged["exception"].endswith("ConnectionError: postgres://[redacted]@db/x")


def test_odd_values_lose_no_line():
    logged = line("\0\ud800", level="fake", thing=ValueError("a@example.com"))
    assert (logged["message"], logged["level"], logged["thing"]) == ("\\u0000\\ud800", "info", "[email]")
