"""The log: one JSON object a line, or text for a person, with secrets masked in both."""

import logging
import re
import sys
from datetime import UTC, datetime

import orjson

from postbox.config import Settings
from postbox.config.masking import masker_for
from postbox.masking import Masker

_STANDARD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime", "taskName"}


class Formatter(logging.Formatter):
    def __init__(self, mask: Masker, *, as_json: bool) -> None:
        super().__init__()
        self._mask = mask
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC)
        level = record.levelname.lower()
        message = self._plain(record.getMessage())
        fields = {
            key: self._plain(value)
            for key, value in vars(record).items()
            if key not in _STANDARD_FIELDS
        }
        trace = self._plain(self.formatException(record.exc_info)) if record.exc_info else None
        if self._as_json:
            entry = {"time": time, "level": level, "logger": record.name, "message": message}
            return orjson.dumps(
                entry | fields | entry | ({"traceback": trace} if trace else {})
            ).decode()
        line = f"{time:%H:%M:%S} {level:7} {message}" + "".join(
            f"  {key}={value}" for key, value in fields.items()
        )
        # Outside text must neither forge a line nor steer the terminal.
        line = re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], line)
        return f"{line}\n{trace}" if trace else line

    def _plain(self, value: object) -> object:
        if (
            value is None
            or isinstance(value, float)
            or (isinstance(value, int) and abs(value) < 2**63)
        ):
            return value
        return self._mask(str(value)).encode(errors="replace").decode()


def configure_logging(settings: Settings) -> None:
    as_json = settings.log.format == "json" or (
        settings.log.format == "auto" and not sys.stderr.isatty()
    )
    handler = logging.StreamHandler()
    handler.setFormatter(Formatter(masker_for(settings), as_json=as_json))
    logging.basicConfig(level=settings.log.level.upper(), handlers=[handler], force=True)
    logging.captureWarnings(True)
