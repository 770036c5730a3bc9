import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from postbox.handlers.profiles.urls import NotAProfile, Target, parse_target

ID = "UCa1B2c3D4e5F6g7H8i9J_-Q"
VIDEO = "Pb0xDemo_1A"
PLAYLIST = "PLa1B2c3D4e5F6g7H8"

FORMS = {
    ("youtube", "id", ID): [
        ID,
        f"  <https://www.youtube.com/channel/{ID}>\u200b",
        f"youtube.com/channel/{ID}/videos?si=abc#top",
        f"HTTP://M.YOUTUBE.COM:80/channel/{ID}/",
        f"https://music.youtube.com/browse/{ID}",
        f"https://www.youtubekids.com/channel/{ID}",
        f"https://www.youtube.com/embed/live_stream?channel={ID}",
        f"https://www.youtube.com/feeds/videos.xml?channel_id={ID}",
        f"https://www.youtube.com/xml/feeds/videos.xml?channel_id={ID}",
    ],
    ("youtube", "handle", "tea.cat"): [
        "youtube.com/@Tea.Cat",
        "https://www.youtube.com/%40tea.cat/shorts",
        "https://www.youtube.com/@tea.cat/live",
        "https://consent.youtube.com/m?continue=https%3A%2F%2Fwww.youtube.com%2F%40tea.cat%3Fcbrd%3D1&gl=DE",
    ],
    ("youtube", "handle", "猫茶"): ["https://www.youtube.com/@%E7%8C%AB%E8%8C%B6"],
    ("youtube", "handle", "हिन्दी"): ["https://www.youtube.com/@हिन्दी"],
    ("youtube", "user", "OldName"): ["youtube.com/user/OldName/about"],
    ("youtube", "custom", "TeaCat"): ["youtube.com/c/TeaCat", "youtube.com/TeaCat/playlists"],
    ("youtube", "video", VIDEO): [
        f"youtu.be/{VIDEO}?t=4",
        f"youtube.com/watch?feature=share&v={VIDEO}&list={PLAYLIST}",
        f"youtube.com/playlist?list={PLAYLIST}&v={VIDEO}",
        f"www.youtube-nocookie.com/embed/{VIDEO}",
        f"youtube.com/attribution_link?a=x&u=%2Fwatch%3Fv%3D{VIDEO}",
        *(f"youtube.com/{path}/{VIDEO}" for path in ("shorts", "live", "v", "e", "watch")),
    ],
    ("youtube", "playlist", PLAYLIST): [
        f"youtube.com/playlist?list={PLAYLIST}",
        f"youtube.com/embed/videoseries?list={PLAYLIST}",
    ],
    ("instagram", "handle", "tea.cat"): [
        "instagram.com/Tea.Cat/?igsh=abc",
        "https://m.instagram.com/tea.cat/reels",
        "instagr.am/_u/tea.cat",
        "ig.me/m/tea.cat",
        "instagram.com/stories/tea.cat/123",
        "instagram.com/tea.cat/profilecard/",
        "https://l.instagram.com/?u=https%3A%2F%2Finstagram.com%2Ftea.cat",
        "https://www.youtube.com/redirect?q=instagram.com%2Ftea.cat",
    ],
}


@pytest.mark.parametrize(("target", "texts"), FORMS.items())
def test_every_form_gives_its_target(target, texts):
    assert {text: parse_target(text) for text in texts} == dict.fromkeys(texts, Target(*target))


def test_a_post_under_its_owners_name_gives_the_owner():
    assert parse_target("https://www.instagram.com/tea.cat/p/C0de_1/") == (
        "instagram",
        "handle",
        "tea.cat",
    )


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("https://youtube.com.example.org/@teacat", "not a YouTube"),
        ("https://youtube.com@example.org/@teacat", "not a YouTube"),
        ("https://example.org\\@youtube.com/@teacat", "not a web address"),
        ("javascript://youtube.com/@teacat", "not a web address"),
        ("https://[youtube.com/", "well-formed"),
        ("youtube.com", "home page"),
        ("youtube.com/results?search_query=tea", "/results"),
        ("youtube.com/feed/subscriptions", "/feed"),
        ("youtube.com/clip/Ugkx123", "/clip"),
        ("youtube.com/channel/UCshort", "22 more"),
        ("youtube.com/watch?v=short", "11 letters"),
        ("youtube.com/playlist?list=WL", "public playlist"),
        ("youtube.com/@tea%2520cat", "handle is"),
        ("instagram.com/p/C0de_1/", "does not name its owner"),
        ("instagram.com/stories/highlights/123", "names no profile"),
        ("instagram.com/explore/tags/tea", "names no profile"),
        ("instagram.com/tea..cat", "Instagram name"),
        ("@teacat", "YouTube or Instagram"),
        ("youtube.com/@" + "a" * 3000, "2048"),
    ],
)
def test_what_names_no_profile_is_refused_with_the_reason(text, reason):
    with pytest.raises(NotAProfile, match=reason):
        parse_target(text)


@pytest.mark.parametrize("platform", ["youtube", "instagram"])
def test_a_bare_handle_belongs_to_the_named_platform(platform):
    assert parse_target("@TeaCat", platform) == (platform, "handle", "teacat")


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(
    st.sampled_from(["", "@", "youtube.com/", "youtube.com/@", "instagram.com/", "https://"]),
    st.text(),
)
def test_any_text_gives_a_storable_target_or_a_reason(prefix, text):
    try:
        value = parse_target(prefix + text, "youtube").value
    except NotAProfile as refusal:
        assert str(refusal)
    else:
        assert value.isprintable() and "/" not in value


@pytest.mark.parametrize(
    ("url", "kind", "value"),
    [
        (f"https://studio.youtube.com/channel/{ID}/analytics/tab-overview", "id", ID),
        ("https://studio.youtube.com/video/dQw4w9WgXcQ/edit", "video", "dQw4w9WgXcQ"),
        ("https://music.youtube.com/browse/VLPLa1B2c3D4e5F6", "playlist", "PLa1B2c3D4e5F6"),
    ],
)
def test_studio_and_music_links_are_read(url, kind, value):
    assert parse_target(url) == ("youtube", kind, value)
