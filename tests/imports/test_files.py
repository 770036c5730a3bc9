import json

import pytest
from click.testing import CliRunner

from postbox.cli.main import build_commands
from postbox.creators.imports import reading
from postbox.creators.imports.reading import MAX_BYTES, read_file
from postbox.creators.imports.rows import ImportRefused

ONE, TWO = "UCa1B2c3D4e5F6g7H8i9J_-Q", "UCz9Y8x7W6v5U4t3S2r1Q0pA"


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


def test_a_row_gives_its_surest_item_and_duplicates_collapse():
    text = f"@title,youtube.com/c/Tea,youtube.com/@tea\nyoutube.com/@cat,{ONE}\nyoutube.com/@TEA\n{ONE} my favourite"
    assert summary(text, "instagram") == ([(1, "tea"), (2, ONE)], [])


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
