import json

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from postbox.cli.main import build_commands
from postbox.handlers.imports.files import reading
from postbox.handlers.imports.files.findings import Problem
from postbox.handlers.imports.files.reading import MAX_BYTES, combine, read_file, read_urls
from postbox.handlers.imports.files.rows import ImportRefused
from postbox.handlers.profiles.store.listings import COLUMNS
from postbox.handlers.profiles.urls import Target

ONE, TWO = "UCa1B2c3D4e5F6g7H8i9J_-Q", "UCz9Y8x7W6v5U4t3S2r1Q0pA"
CELLS = ["", "Name", "Instagram", "12", ONE, "@tea", "youtube.com/@tea", "see instagram.com/cat"]


def takeout(header, separator=",", newline="\n", titles=("Tea", "Cat")):
    rows = [
        [id, f"http://www.youtube.com/channel/{id}", title]
        for id, title in zip((ONE, TWO), titles, strict=True)
    ]
    return newline.join(separator.join(row) for row in [header, *rows, [], []])


def summary(data, platform=None):
    found = read_file(data.encode() if isinstance(data, str) else data, platform)
    return [(item.row, item.target.value) for item in found.items], [
        problem.row for problem in found.problems
    ]


@pytest.mark.parametrize(
    ("header", "encoding", "separator", "newline"),
    [
        (["Channel Id", "Channel Url", "Channel Title"], "utf-8", ",", "\n"),
        (["Kanal-ID", "Kanal-URL", "Kanaltitel"], "utf-8-sig", ";", "\r\n"),
        (["ID de la chaîne", "URL de la chaîne", "Titre de la chaîne"], "cp1252", ";", "\r"),
        (["Идентификатор канала", "URL канала", "Название канала"], "cp1251", "|", "\r\n"),
        (["チャンネル ID", "チャンネルの URL", "チャンネルのタイトル"], "shift_jis", ",", "\r\n"),
        (["معرّف القناة", "عنوان URL للقناة", "عنوان القناة"], "utf-16", "\t", "\r\n"),
        (["Channel Id", "Channel Url", "Channel Title"], "utf-16-le", "\t", "\n"),
    ],
)
def test_a_takeout_export_is_read_in_any_language_encoding_and_separator(
    header, encoding, separator, newline
):
    assert summary(takeout(header, separator, newline).encode(encoding)) == (
        [(2, ONE), (3, TWO)],
        [],
    )


def test_a_title_and_empty_rows_are_skipped_but_counted():
    text = "My subscriptions,,\nExported today\n,,\n\n" + takeout(["Id", "Url", "Title"])
    assert summary(text) == ([(6, ONE), (7, TWO)], [])


def test_a_bad_first_row_is_reported_and_not_taken_for_a_header():
    assert summary(f"not a url\n{ONE}") == ([(2, ONE)], [1])
    assert summary(f"Name,URL\nTea,unknown\nCat,{ONE}") == ([(3, ONE)], [2])


@pytest.mark.parametrize(
    "bad", ["not a url, sorry\n", "Name,URL\nYouTube,unknown\nCat,", "see youtube.com/results\n"]
)
def test_a_bad_row_that_resembles_a_heading_is_still_reported(bad):
    row = bad.count("\n")
    assert summary(bad + ONE) == ([(row + 1, ONE)], [row])


def test_a_title_may_mention_youtube_but_one_that_names_a_channel_is_imported():
    assert summary(f"Exported from youtube.com\n\nName,URL\nTea,{ONE}") == ([(4, ONE)], [])
    assert summary(f"From youtube.com/@cat\nName,URL\nTea,{ONE}") == ([(1, "cat"), (3, ONE)], [2])


@pytest.mark.parametrize("handle", ["müller", "españa", "coração"])
def test_a_handle_keeps_its_accents_in_a_file_that_excel_saved(handle):
    assert summary(f"Name;URL\r\nTV;https://www.youtube.com/@{handle}\r\n".encode("cp1252")) == (
        [(2, handle)],
        [],
    )


def test_brackets_typographic_quotes_and_invisible_rows_are_ignored():
    assert summary(f"(youtube.com/@tea)\n\ufeff\n“{ONE}”\n\x1a") == ([(1, "tea"), (3, ONE)], [])


def test_a_bad_row_is_reported_with_its_text_and_reason():
    (problem,) = read_file(f"{ONE}\nTea,https://youtube.com/results?q=tea\n{TWO}".encode()).problems
    assert problem == (
        2,
        "Tea,https://youtube.com/results?q=tea",
        "YouTube's /results page names no channel",
    )


def outcomes(text, platform=None):
    """Each finding's row, with its profile, or its kind and reason."""
    return [
        (row, what.value if isinstance(what, Target) else f"{type(finding).__name__}: {what}")
        for finding in read_file(text.encode(), platform).findings
        for row, _, what in [finding]
    ]


@pytest.mark.parametrize(
    "text",
    [
        "Name,YouTube,Instagram\nTea,https://youtube.com/@tea,https://instagram.com/cat",
        "Name,YouTube,Instagram handle\nTea,@tea,@cat",
        "Name;You Tube;Instagram\nTea, Cat;@tea;@cat",
        "YouTube name,URL,Instagram,Link\nTea,youtube.com/@tea,12k,instagram.com/cat",
        "Name;Links;Shop\nTea;youtube.com/@tea instagram.com/cat;https://shop.example/",
        'Name,Links\nTea,"youtube.com/@tea\ninstagram.com/cat"',
        "Name,YouTube,Instagram\nTea | Co,https://youtube.com/@tea,https://instagram.com/cat",
        "\nsee youtube.com/@tea and (youtube.com/@cat).",
        "\nyoutube.com/@tea, youtube.com/@cat",
    ],
)
def test_every_profile_in_a_row_is_imported(text):
    assert summary(text) == ([(2, "tea"), (2, "cat")], [])


def test_pasted_urls_and_names_may_share_a_line():
    found = read_urls(["youtube.com/@a,youtube.com/@b", "@c @d", f"{ONE} {TWO}"], "youtube")
    assert [item.target.value for item in found.items] == ["a", "b", "c", "d", ONE, TWO]


@pytest.mark.parametrize("cell", ["https://instagram.com/p/abc", "teacat", "@tea cat"])
def test_a_bad_address_beside_a_good_one_fails_alone(cell):
    text = f"YouTube,Instagram\n{ONE},{cell}\n{TWO},n/a"
    assert summary(text) == ([(2, ONE), (3, TWO)], [2])


@pytest.mark.parametrize("title", ["@cat", "youtube.com/@cat", "Tea | instagram.com/cat"])
@pytest.mark.parametrize(
    "header", [["Id", "Url", "Channel Title"], ["채널 ID", "채널 URL", "제목"]]
)
def test_a_title_that_looks_like_an_address_is_skipped_with_a_word(header, title):
    _, first, note, second = outcomes(takeout(header, titles=(title, "Cat")), "youtube")
    assert (first, second) == ((2, ONE), (3, TWO))
    assert "taken for a title" in note[1]


def test_a_repeat_names_the_row_that_it_repeats():
    assert outcomes(f"youtube.com/@tea\n{ONE}\nyoutube.com/@TEA\n{TWO}") == [
        (1, "tea"),
        (2, ONE),
        (3, "Skipped: tea repeats row 1"),
        (4, TWO),
    ]
    (repeat,) = combine([read_urls([ONE]), read_urls([TWO, ONE])]).skipped
    assert repeat.reason.endswith("row 1 of an earlier sheet or file")


def test_what_is_taken_for_a_heading_is_listed():
    (skipped,) = read_file(b"Bench Notes,benchnotes\nTea,youtube.com/@tea").skipped
    assert (skipped.row, skipped.text) == (1, "Bench Notes,benchnotes")


@given(st.lists(st.lists(st.sampled_from(CELLS), min_size=1, max_size=4), max_size=8))
@settings(derandomize=True, deadline=None)
def test_every_row_has_an_outcome_and_no_profile_goes_unmentioned(rows):
    findings = read_file("\n".join(map(",".join, rows)).encode()).findings
    assert {finding.row for finding in findings} == {n for n, row in enumerate(rows, 1) if any(row)}
    for number, row in enumerate(rows, 1):
        own = [finding for finding in findings if finding.row == number]
        said = str([each if isinstance(each, Problem) else each[-1] for each in own])
        for name in (ONE, "tea", "cat"):
            assert name in said or name not in "".join(row)


@pytest.mark.parametrize(
    ("header", "row", "days"),
    [
        (",".join(COLUMNS["profile"].split()), f"2026-01-{{0:02}},youtube,{ONE},tea,Tea,{{0}}", 1),
        (",".join(COLUMNS["profile"].split()), "2026-01-{0:02},instagram,123,tea,Tea,{0}", 28),
        (",".join(COLUMNS["videos"].split()), "2026-01-{0:02},dQw4w9WgXcQ,Tea,{0}", 28),
        ("Date,Channel,Subscribers", "{0}/1/2026,youtube.com/@tea,{0}", 2),
        ("Date,Channel,Subscribers", "4600{0},youtube.com/@tea,{0}", 2),
        ("Päivä;Kanava;Tilaajat", "{0}.1.2026;youtube.com/@tea;{0}", 28),
    ],
)
def test_a_history_is_refused(header, row, days):
    text = "\n".join([header, *(row.format(day + 1) for day in range(days))])
    with pytest.raises(ImportRefused, match="history cannot be imported"):
        read_file(text.encode())


@pytest.mark.parametrize("dates", ["2026-01-01,2026-01-02", "Jan 2026,Feb 2026", "2026-01,2026-02"])
def test_a_history_with_a_column_for_each_date_is_refused(dates):
    with pytest.raises(ImportRefused, match="history cannot be imported"):
        read_file(f"Name,URL,{dates}\nTea,youtube.com/@tea,1200,1300".encode())


def test_a_list_whose_dated_columns_hold_no_figures_is_no_history():
    text = "Name,URL,2026-01-01,2026-01-02\nTea,youtube.com/@tea,booked,"
    assert summary(text) == ([(2, "tea")], [])


@pytest.mark.parametrize("header", ["IG", "Insta", "IG handle", "Instagram page"])
def test_a_handle_counts_under_a_short_name_of_its_platform(header):
    found = read_file(f"Name,YT,{header}\nTea,@tea,@tea".encode())
    assert [item.target.platform for item in found.items] == ["youtube", "instagram"]


@pytest.mark.parametrize("header", ["Instagram (main)", "Backup IG"])
def test_a_handle_that_the_channel_shares_is_not_dropped_without_a_word(header):
    found = read_file(f"Name,YouTube,{header}\nTea,youtube.com/@tea,@tea".encode())
    assert [skipped.row for skipped in found.skipped] == [1, 2]


def test_a_list_with_dates_and_a_repeat_is_no_history():
    text = f"Added,URL,Followers\n2026-01-01,{ONE},5\n2026-01-02,{TWO},6\n2026-01-03,{ONE},7"
    assert summary(text) == ([(2, ONE), (3, TWO)], [])


def test_quoted_cells_may_span_lines_and_a_stray_quote_swallows_none():
    text = f'"Tea, ""green""\nand more",{ONE}\n"Unclosed\nyoutube.com/@tea\n"Cat",{TWO}'
    assert summary(text) == ([(1, ONE), (4, "tea"), (5, TWO)], [3])


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "no rows"),
        (b"name,age\nAda,36\n", r"row 2 \('Ada,36'\)"),
        (b"@tea\n", "name the platform"),
        (b"PK\x03\x04 cut off", "no readable workbook"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 9, "neither text nor a workbook"),
        (lambda: bytes(MAX_BYTES + 1), "50 MiB"),
    ],
    ids=range(6),
)
def test_a_file_without_channels_is_refused_with_the_cause(data, cause):
    with pytest.raises(ImportRefused, match=cause):
        read_file(data() if callable(data) else data).require_items()


def test_too_many_rows_are_refused(monkeypatch):
    monkeypatch.setattr(reading, "MAX_ROWS", 2)
    assert len(read_file(f"URL\n{ONE}\n\n{TWO}\n".encode()).items) == 2
    with pytest.raises(ImportRefused, match="500,000 rows"):
        read_file(f"{ONE}\n{TWO}\n{ONE}".encode())


def test_a_dry_run_needs_no_database_and_estimates_quota(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "list.txt").write_text(f"{ONE}\n@tea\n{TWO}\n")
    result = CliRunner().invoke(
        build_commands(), ["import", "list.txt", ONE, "youtube.com/@Cat", "--dry-run", "--json"]
    )
    printed = json.loads(result.stdout)
    assert [item["value"] for item in printed["items"]] == [ONE, TWO, "cat"]
    assert printed["items"][2] == {"platform": "youtube", "kind": "handle", "value": "cat"}
    assert [(problem["row"], problem["text"]) for problem in printed["problems"]] == [(2, "@tea")]
    assert "about 2 of" in result.stderr


def test_rows_between_two_stray_quotes_are_reported_but_a_descriptions_links_are_not():
    found = read_file(b'youtube.com/@one,"Al\nyoutube.com/@two,Bo\nyoutube.com/@three,Cy"\n')
    assert ([item.row for item in found.items], [problem.row for problem in found.problems]) == (
        [1],
        [2, 3],
    )
    assert read_file(b'youtube.com/@one,"Follow me:\nhttps://instagram.com/one"\n').problems == []
