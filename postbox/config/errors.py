"""Mistakes in the settings, told in one line."""


class ConfigError(Exception):
    """The settings cannot be used. The message names the key."""


class Owners:
    """Records who has each name of one kind, and refuses a second owner."""

    def __init__(self, kind: str) -> None:
        self._kind = kind
        self._owners: dict[str, object] = {}

    def add(self, name: str, owner: object) -> None:
        if name in self._owners:
            first = self._owners[name]
            raise ConfigError(f"Both {first} and {owner} have the {self._kind} {name}. Rename one.")
        self._owners[name] = owner
