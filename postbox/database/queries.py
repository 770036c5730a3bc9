"""Named statements, kept in a .sql file beside the module that runs them."""

import re
from pathlib import Path

from postbox.database.installations import marked

_HEADING = re.compile(r"^-- name: (\w+)[ \t]*$", re.MULTILINE)


class Queries:
    """`Queries(__file__).foo` is the text under `-- name: foo` in the module's .sql file."""

    def __init__(self, module_file: str) -> None:
        self._file = Path(module_file).with_suffix(".sql")
        _, *parts = _HEADING.split(self._file.read_text(encoding="utf-8"))
        for name, text in zip(parts[::2], parts[1::2], strict=True):
            if name in vars(self):
                raise ValueError(f"{self._file} has two queries named {name}")
            setattr(self, name, marked(text.strip(), self._file))

    def __getattr__(self, name: str) -> str:
        raise AttributeError(f"{vars(self).get('_file')} has no query named {name}")
