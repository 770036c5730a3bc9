"""The masker that the settings call for."""

from postbox.config.keys import secrets_of
from postbox.config.settings import Settings
from postbox.masking import Masker


def masker_for(settings: Settings) -> Masker:
    """Hides the settings' secrets, and what follows the apps' secret paths."""
    paths = [path for app in settings.installed for path in app.secret_paths]
    return Masker(secrets_of(settings), paths)
