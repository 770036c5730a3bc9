import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from postbox.handlers.discovery.link_parsing import MAX_LINKS, parse_links
from postbox.handlers.profiles.urls import Target

MIRA = "https://www.instagram.com/mira.backt"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("See https://Shop.example/Bread.", [("url", "https://shop.example/Bread")]),
        ("(at https://shop.example/a) now", [("url", "https://shop.example/a")]),
        ("https://wiki.example/Rye_(grain)", [("url", "https://wiki.example/Rye_(grain)")]),
        (
            "linktr.ee/mira or mira.com!",
            [("url", "https://linktr.ee/mira"), ("url", "https://mira.com")],
        ),
        ("詳細はhttps://shop.example/a。どうぞ", [("url", "https://shop.example/a")]),
        ("https://shop.example/a🍞fresh", [("url", "https://shop.example/a")]),
        ("instagram.com/Mira.Backt/?igsh=abc", [("profile", MIRA)]),
        (
            "https://www.youtube.com/redirect?q=https%3A%2F%2Finstagram.com%2Fmira.backt",
            [("profile", MIRA)],
        ),
        (
            "https://l.instagram.com/?u=https%3A%2F%2Fshop.example%2F&e=x",
            [("url", "https://shop.example")],
        ),
        ("https://youtube.com/@Mira/videos", [("profile", "https://www.youtube.com/@mira")]),
        ("https://youtu.be/abcdefghijk", [("url", "https://youtu.be/abcdefghijk")]),
        (
            "https://instagram.com.evil.example/mira",
            [("url", "https://instagram.com.evil.example/mira")],
        ),
        ("Mail: Mira.B+ads@Mail.example.", [("email", "mira.b+ads@mail.example")]),
        ("with @Mira.Backt.", [("mention", "@mira.backt")]),
        ("@mira.com", [("mention", "@mira.com")]),
        ("@mira and @MIRA", [("mention", "@mira")]),
        ("I bake.Every day, 3.5 kg @ home", []),
        ("https://l.instagram.com/?u=javascript%3Aalert(1)", []),
    ],
)
def test_finds_the_links_in_a_bio(text, expected):
    assert [(link.kind, link.value) for link in parse_links(text, "instagram")] == expected


@pytest.mark.parametrize(
    ("text", "target"),
    [
        ("with @mira", Target("youtube", "handle", "mira")),
        ("Instagram: @mira", Target("instagram", "handle", "mira")),
        ("IG 👉 @miraです", Target("instagram", "handle", "mira")),
        ("Instagram\n@mira", Target("instagram", "handle", "mira")),
        ("TikTok - @mira", None),
    ],
)
def test_a_mention_is_on_the_own_platform_unless_labelled(text, target):
    assert [link.target for link in parse_links(text, "youtube")] == [target]


def test_listed_urls_are_kept_only_if_they_are_web_or_mail_addresses():
    urls = [
        "javascript:alert(1)",
        "mailto:mira@mail.example",
        "mira.com",
        "http://[broken",
        "https://a.example/" + "x" * 600,
    ]
    assert [link.value for link in parse_links("", "instagram", urls)] == [
        "mira@mail.example",
        "https://mira.com",
    ]


def test_a_flood_of_links_is_cut_off():
    assert len(parse_links(" ".join(f"@user{n}" for n in range(1000)), "instagram")) == MAX_LINKS


PIECES = [
    "https://",
    "@",
    ".",
    "/",
    "instagram.com",
    "l.instagram.com/?u=",
    "%00",
    "%ff",
    "[",
    "a",
    " ",
    "\x00",
    "\ud800",
]


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3)).map("".join))
def test_any_text_gives_links_that_can_be_stored_and_shown(text):
    for link in parse_links(text, "instagram", [text]):
        assert b"\x00" not in link.value.encode()
        assert link.kind != "url" or link.value.startswith(("http://", "https://"))


def test_a_nul_hidden_in_a_redirect_is_dropped():
    [link] = parse_links("https://l.instagram.com/?u=https://shop.example/a%00b", "instagram")
    assert link.value == "https://shop.example/ab"
