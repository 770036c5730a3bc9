import json
import logging
import sys

import pytest

from postbox.access.tokens import new_secret
from postbox.logs import Formatter
from postbox.masking import MASK, Masker

MASKER = Masker(
    ["AIza-key/1", "https://example.com/hooks/abc", "postgresql://me:p%40ssword@db/app"],
    paths=["/invitations/"],
)


def record(message, **fields):
    return logging.makeLogRecord({"msg": message, "levelname": "INFO", **fields})


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("called with {}", "AIza-key/1"),
        ("GET /videos/{}", "AIza-key%2F1"),
        ("login with {} failed", "p@ssword"),
        ("could not post to {}", "https://example.com/hooks/abc"),
        ("smtp://user:{}@host", "pw"),
        ("GET /videos?id=1&key={}&part=id", "unknown-key"),
        ("POST /invitations/{}", "path-secret"),
        ("token {}", new_secret()),
    ],
    ids=range(8),
)
def test_secrets_are_masked_in_messages_fields_and_tracebacks(text, secret):
    text = text.format(secret)
    try:
        raise RuntimeError(text)
    except RuntimeError:
        line = Formatter(MASKER, as_json=True).format(
            record(text, url=[text], exc_info=sys.exc_info())
        )
    assert secret not in line
    assert line.count(MASK) == 3


def test_json_lines_carry_extra_fields():
    entry = json.loads(
        Formatter(MASKER, as_json=True).format(record("half a pair \ud83d", job_id=7))
    )
    assert (entry["level"], entry["job_id"], entry["message"]) == ("info", 7, "half a pair ?")


def test_outside_text_cannot_forge_a_line():
    assert Formatter(MASKER, as_json=False).format(record("a\nb\x1b[2J")).endswith(r"a\nb\x1b[2J")
