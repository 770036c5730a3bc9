"""Each target feeds bytes to a parser, which must refuse them with its own error or give
something fit to store.
"""

from base64 import urlsafe_b64encode
from contextlib import suppress
from datetime import UTC, date, datetime

from postbox.database import clean_text, to_json
from postbox.handlers.discovery.link_parsing import parse_links
from postbox.handlers.discovery.words import extract_keywords, name_key
from postbox.handlers.imports.files.reading import read_file
from postbox.handlers.imports.files.rows import ImportRefused
from postbox.handlers.instagram.results import BadResult, check_times
from postbox.handlers.instagram.routes.protocol import Completion, parse_report
from postbox.handlers.pipeline.routes import Rank
from postbox.handlers.profiles.routes.profiles import VideoKey
from postbox.handlers.profiles.urls import NotAProfile, parse_target
from postbox.handlers.youtube.client.atom import MalformedFeed, parse_feed
from postbox.http.paging import PageQuery, cursor_for
from postbox.http.problems import Problem
from tests.fuzz import samples

NOW = datetime(2030, 1, 1, tzinfo=UTC)
KEY_KINDS = (int, date, VideoKey, tuple[float, int], tuple[str, str], tuple[Rank, str])


def urls(data):
    text = data.decode(errors="surrogateescape")
    for platform in ("youtube", "instagram"):
        check_links(text, platform, [text])
        with suppress(NotAProfile):
            target = parse_target(text, platform)
            break
    else:
        return
    assert target.value and clean_text(target.value) == target.value
    if target.kind == "handle":
        assert parse_target(f"@{target.value}", target.platform) == target


def check_links(text, platform, listed):
    for link in parse_links(text, platform, listed):
        assert link.value and clean_text(link.value) == link.value
        assert link.kind in ("mention", "email") or link.value.startswith(("http://", "https://"))


def files(data):
    with suppress(ImportRefused):
        found = read_file(data, "youtube")
        assert len({item.target for item in found.items}) == len(found.items)
        assert all(each.row >= 1 for each in (*found.items, *found.problems))
        found.require_items()


def sheets(data):
    files(samples.workbook(data))


def feeds(data):
    with suppress(MalformedFeed):
        for entry in parse_feed(data, samples.CHANNEL).entries:
            assert len(entry.video_id) == 11 and clean_text(entry.title or "") == (
                entry.title or ""
            )
            assert entry.published_at is None or entry.published_at.tzinfo is UTC


def results(data):
    try:
        result = parse_report(data, Completion).result
        check_times(result, NOW)
    except (Problem, BadResult):
        return
    assert "\\u0000" not in to_json(result).replace("\\\\", "")
    check_links(result.biography or "", "instagram", result.links or ())
    for word in (
        *extract_keywords(result.biography, result.full_name),
        name_key(result.full_name) or "",
    ):
        assert clean_text(word) == word


def cursors(data):
    for cursor in (data.decode(errors="surrogateescape"), urlsafe_b64encode(data).decode()):
        for kind in KEY_KINDS:
            try:
                key = PageQuery(cursor=cursor).after(kind)
            except Problem:
                continue
            if key is not None:
                assert PageQuery(cursor=cursor_for(key)).after(kind) == key


def encoded(*texts):
    return [text.encode() for text in texts]


TARGETS = {
    "urls": (urls, encoded(*samples.URLS)),
    "files": (
        files,
        [
            *(samples.LIST.encode(each) for each in ("utf-8", "utf-16", "cp1252")),
            samples.workbook(samples.SHEET.encode()),
        ],
    ),
    "sheets": (sheets, encoded(samples.SHEET)),
    "feeds": (feeds, encoded(samples.FEED)),
    "results": (results, encoded(samples.RESULT)),
    "cursors": (cursors, encoded(*samples.CURSOR_KEYS)),
}
