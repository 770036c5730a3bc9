"""The log: one JSON object a line, or text for a person, with secrets masked in both."""

import logging
import re
import sys
from collections.abc import Iterable
from datetime import UTC, datetime
from urllib.parse import quote, unquote

import orjson

from postbox.config import Settings
from postbox.config.keys import secrets_of

MASK = "***"
_SHORTEST_SECRET = 6  # masking a shorter one everywhere would give it away, and ruin the log
_URL_PASSWORD = r"(?<=://)([^\s:/@]*:)([^\s/]+)(?=@)"
_BEFORE_A_SECRET = (
    r"[?&](?:key|api_key|token|token_auth|password|sslpassword)="
    r"|Bearer |/(?:websub|unsubscribe)/(?!\w+\.py|\{)"
)
_PATTERNS = re.compile(rf"{_URL_PASSWORD}|pbx_[\w-]{{20,}}|({_BEFORE_A_SECRET})[^\s&'\"]+")
_STANDARD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime", "taskName"}


class Masker:
    """Hides the given secrets, and whatever has the shape of one: our tokens, and credentials in URLs."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        words = set()
        for secret in secrets:
            if not secret.startswith(
                ("postgres://", "postgresql://", "postgresql+")
            ):  # a webhook's whole URL is its secret
                words.add(secret)
            elif (found := re.search(_URL_PASSWORD, secret)) and found[2] != found[1].removesuffix(
                ":"
            ):
                words.add(found[2])
        spellings = {form for word in words for form in (word, quote(word, safe=""), unquote(word))}
        self._words = sorted(
            (word for word in spellings if len(word) >= _SHORTEST_SECRET), key=len, reverse=True
        )

    def __call__(self, text: str) -> str:
        for word in self._words:
            text = text.replace(word, MASK)
        return _PATTERNS.sub(lambda found: (found[1] or found[3] or "") + MASK, text)


class Formatter(logging.Formatter):
    def __init__(self, mask: Masker, *, as_json: bool) -> None:
        super().__init__()
        self._mask = mask
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        time, level = datetime.fromtimestamp(record.created, UTC), record.levelname.lower()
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
    handler.setFormatter(Formatter(Masker(secrets_of(settings)), as_json=as_json))
    logging.basicConfig(level=settings.log.level.upper(), handlers=[handler], force=True)
    logging.captureWarnings(True)
