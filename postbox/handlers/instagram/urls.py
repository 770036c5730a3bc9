"""Instagram's URL forms and handles."""

import re

from postbox.handlers.profiles.urls import NotAProfile, Target, Url, query_parameter

HOSTS = {
    "instagram.com",
    "www.instagram.com",
    "m.instagram.com",
    "instagr.am",
    "www.instagr.am",
    "ig.me",
}
HANDLE = re.compile(r"(?!\.)(?!.*\.\.)[A-Za-z0-9._]{1,30}(?<!\.)")
POST_PATHS = {"p", "reel", "reels", "tv"}
OWN_PAGES = re.compile(
    "about|accounts|api|challenge|developer|direct|explore|legal|s|share|stories|web"
)


def parse_url(host: str, segments: list[str], query: str) -> Target:
    if not segments:
        raise NotAProfile("Instagram's home page names no profile")
    section = segments[0].lower()
    second = segments[1] if len(segments) > 1 else ""
    if section == "_u" or (host == "ig.me" and section == "m"):
        return parse_handle(second)
    if section == "stories" and second not in ("", "me", "highlights"):
        return parse_handle(second)
    if section in POST_PATHS:
        raise NotAProfile(
            "a link to an Instagram post does not name its owner: give the profile's URL"
        )
    if OWN_PAGES.fullmatch(section) or host == "ig.me":
        raise NotAProfile("this Instagram page names no profile")
    return parse_handle(section.removeprefix("@"))


def parse_handle(name: str) -> Target:
    if not HANDLE.fullmatch(name):
        raise NotAProfile("an Instagram name is up to 30 letters, digits, dots and underscores")
    return Target("instagram", "handle", name.lower())


def profile_url(target: Target) -> str:
    return f"https://www.instagram.com/{target.value}"


def redirect_destination(url: Url) -> str | None:
    if url.host == "l.instagram.com":
        return query_parameter(url.query, "u")
    return None


def handle_in_mention(word: str) -> str:
    return re.split(r"[^A-Za-z0-9._]", word, maxsplit=1)[0]
