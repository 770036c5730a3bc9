import json

import msgspec
import pytest

from postbox.database import to_json


@pytest.fixture
def schemas():
    return ()


class Bio(msgspec.Struct):
    text: str


async def test_jsonb_accepts_whatever_text_came_from_outside(db):
    value = {"a\x00": [Bio("x\x00y\ud83d")], "escaped": "\\u0000", "big": 2**70}
    stored = await db.fetchval("select $1::jsonb", to_json(value))
    assert json.loads(stored) == {"a": [{"text": "xy\ufffd"}], "escaped": "\\u0000", "big": 2**70}
