"""Every schema of a default installation, with its folder."""

from postbox.config import build_settings
from postbox.service.storage import schemas_in_use

SCHEMA_FOLDERS = schemas_in_use(build_settings({}))
