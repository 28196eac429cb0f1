import json
import logging
from datetime import UTC, datetime

from audit.redaction import mask, redact, storable

_LONGEST_TEXT = 20_000
_IDS = ("task_id", "trace_id", "attempt_id", "agent_id")
_BUILT_IN = {*vars(logging.makeLogRecord({})), "message", "asctime", "taskName"}


class JsonFormatter(logging.Formatter):
    """One masked JSON line per record. Whatever was passed as `extra` becomes a field."""

    def format(self, record: logging.LogRecord) -> str:
        extra = {name: value for name, value in vars(record).items() if name not in _BUILT_IN}
        # Ids stay as they are, even when they look like a phone number: lines are searched by them.
        ids = {name: storable(str(value)) for name in _IDS if (value := extra.pop(name, None)) is not None}
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": mask(record.getMessage(), _LONGEST_TEXT),
            **ids,
        }
        if record.exc_info:
            # The cause is on the last line. Masking comes first, because a cut could leave half a secret unrecognised.
            line["exception"] = mask(self.formatException(record.exc_info), 10 * _LONGEST_TEXT)[-_LONGEST_TEXT:]
        if record.stack_info:
            line["stack"] = mask(record.stack_info, _LONGEST_TEXT)
        return json.dumps(line | redact(extra) | line, ensure_ascii=False, default=str)
