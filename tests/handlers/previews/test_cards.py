import struct
from functools import partial
from xml.etree import ElementTree

import pytest
import resvg_py

from postbox.handlers.previews import render, typeset
from postbox.handlers.previews.jobs import GenerateOgImageJob, QueueOgImages
from postbox.handlers.previews.render import Card, compact, render_png, render_svg


def card(name):
    return Card("youtube", name, "mira", 1234, [(1, 1000), (3, 1234)])


def size_of(png):
    return struct.unpack(">II", png[16:24])


@pytest.mark.parametrize(
    "name",
    [
        "",
        "W" * 500,
        "東京の小さな台所 한국어" * 4,
        "مطبخ ليلى (2024) 🍰",
        "👩‍🍳🇩🇪",
        "a\x01\ufffe\u202eb",
        "\u200d \u0301 東",
        "שלום \U0001fae8 \ud800\u2067",
    ],
)
def test_any_name_gives_a_card(name):
    assert size_of(render_png(card(name))) == (1200, 630)


def test_a_host_without_fonts_makes_no_blank_card(monkeypatch):
    monkeypatch.setattr(
        resvg_py, "svg_to_bytes", partial(resvg_py.svg_to_bytes, skip_system_fonts=True)
    )
    monkeypatch.setattr(typeset, "measure", typeset.measure.__wrapped__)
    with pytest.raises(LookupError, match="fonts-noto-core"):
        render_png(card("Mira"))


def test_a_name_stays_text():
    def tags(name):
        return [element.tag for element in ElementTree.fromstring(render_svg(card(name))).iter()]

    assert tags("</text><image/>&") == tags("Mira")


def test_a_long_name_takes_two_lines_and_ends_in_an_ellipsis():
    lines = [
        text
        for text in ElementTree.fromstring(render_svg(card("word " * 40))).itertext()
        if "word" in text
    ]
    assert [line.endswith("…") for line in lines] == [False, True]


@pytest.mark.parametrize("name", ["ÆŒ" * 30, "ഔഞ്ഞ" * 30])
def test_a_name_of_wide_letters_stays_on_the_card(name):
    svg = render_svg(card(name))
    text_alone = svg[svg.index("<g ") : svg.index("</g>")]
    drawn = resvg_py.svg_to_bytes(
        svg_string=f'<svg xmlns="http://www.w3.org/2000/svg">{text_alone}</g></svg>'
    )
    assert 900 < size_of(drawn)[0] <= 1200 - render.MARGIN + 1


def test_a_name_that_fits_is_not_shortened():
    name = "ı" * 50  # narrow letters
    assert f">{name}<" in render_svg(card(name))


def test_shortening_never_splits_an_emoji():
    assert typeset.shorten("👩‍🍳🇩🇪👍🏽🇫🇷", 4.8, typeset.BOLD) == "👩‍🍳🇩🇪👍🏽…"


@pytest.mark.parametrize(
    ("line", "left_to_right"),
    [
        ("Chef ليلى مطبخ!", ["Chef ", "مطبخ", " ", "ليلى", "!"]),
        ("مطبخ (ليلى) 2.5!", ["!2.5 (", "ليلى", ") ", "مطبخ"]),
        ("مطبخ Chef Layla 🍰", ["🍰", " Chef Layla ", "مطبخ"]),
        ("שלום 👩‍🍳🇩🇪", ["🇩🇪👩‍🍳", " ", "שלום"]),
        ("نعم، لا", ["لا", " ", "،", "نعم"]),
    ],
)
def test_runs_are_placed_in_reading_order(line, left_to_right):
    runs = typeset.runs(line, right_to_left=typeset.is_right_to_left(line))
    assert [run.text for run in runs] == left_to_right


def test_counts_show_three_figures_and_never_round_up():
    assert list(map(compact, [0, 9999, 10_099, 999_999, 1_239_000])) == [
        "0",
        "9,999",
        "10K",
        "999K",
        "1.23M",
    ]


async def test_a_card_is_served_to_anyone_and_its_old_address_outlives_a_change_by_a_month(
    start_service,
):
    service = await start_service(http={"public_url": "{url}"})
    await service.db.execute("""
        insert into creators.profiles
            (platform, external_id, title, followers, watched, refreshed_at)
        values ('youtube', 'UC1', 'Mira', 20, true, now()),
            ('youtube', 'UC2', 'Unwatched', 20, false, now());
        insert into creators.profile_metrics (profile_id, day, followers)
        values (1, '2026-01-01', 10), (1, '2026-01-02', null), (1, '2026-01-03', 20);
    """)

    async def image_url(job):
        await service.box.dispatch(job)
        await service.drain()
        return (await (await service.client.get("/api/profiles/1/preview")).json())["url"]

    first = await image_url(QueueOgImages())
    assert await image_url(GenerateOgImageJob(profile_id=1)) == first
    await service.db.execute("update creators.profiles set followers = 21")
    second = await image_url(GenerateOgImageJob(profile_id=1))

    assert second != first
    assert (await service.client.get("/api/profiles/2/preview")).status == 404
    stranger = await service.client_with(None)
    for url in (first, second):
        response = await stranger.get(url.removeprefix(service.url))
        assert size_of(await response.read()) == (1200, 630)
        assert "immutable" in response.headers["Cache-Control"]

    for days, status in ((100, 200), (29, 200), (2, 404)):
        await service.travel(days * 86_400)
        assert await image_url(QueueOgImages()) == second
        assert [
            (await stranger.get(url.removeprefix(service.url))).status for url in (first, second)
        ] == [status, 200]
