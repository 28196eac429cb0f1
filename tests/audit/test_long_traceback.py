import json
import logging

from audit.logs import JsonFormatter


def test_a_long_traceback_keeps_its_last_line():
    error = ImportError("the real cause")
    error.__context__ = ValueError("many frames " * 3000)
    record = logging.makeLogRecord({"exc_info": (ImportError, error, None)})

    assert json.loads(JsonFormatter().format(record))["exception"].endswith("ImportError: the real cause")
