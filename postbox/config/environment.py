"""Settings from environment variables, and from the files that `NAME_FILE` variables point to."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from postbox.config.errors import ConfigError

ALIASES = {
    "DATABASE_URL": "database.url",
    "YOUTUBE_API_KEY": "youtube.api_key",
    "GEMINI_API_KEY": "gemini.api_key",
    "AI_ENHANCER_RATE_PER_MINUTE": "limits.ai-detection.rate",
    "POSTBOX_JOBS": "jobs",
}


class Variable(NamedTuple):
    name: str
    text: str


def read_variables(environ: Mapping[str, str]) -> Iterator[tuple[list[str], Variable]]:
    """Each of our variables with its key's path. Where two set one key, the one that wins comes later."""
    for alias, key in ALIASES.items():
        # Compose passes on an unset variable as an empty one.
        if (variable := _read(environ, alias)) and variable.text:
            if alias == "AI_ENHANCER_RATE_PER_MINUTE":
                yield ["limits", "ai-detection", "per"], Variable(alias, "60")
            yield key.split("."), variable
    for name in sorted({name.removesuffix("_FILE") for name in environ}):
        if name.startswith("POSTBOX_") and "__" in name and (variable := _read(environ, name)):
            yield name.removeprefix("POSTBOX").lstrip("_").lower().split("__"), variable


def _read(environ: Mapping[str, str], name: str) -> Variable | None:
    file = environ.get(f"{name}_FILE")
    if not file:
        # Windows .env files and secrets made with echo leave a line end, which no HTTP header can carry.
        return Variable(name, environ[name].strip("\r\n")) if name in environ else None
    if environ.get(name):
        raise ConfigError(f"Both {name} and {name}_FILE are set. Keep one.")
    try:
        text = Path(file).read_text(encoding="utf-8-sig").strip("\r\n")
    except (OSError, UnicodeError) as error:
        raise ConfigError(
            f"{name}_FILE: cannot read {file}: {getattr(error, 'strerror', 'not UTF-8')}"
        ) from None
    if not text:
        raise ConfigError(f"{name}_FILE: {file} is empty")
    return Variable(f"{name}_FILE", text)
