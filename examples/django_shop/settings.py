"""A shop's settings, for development. Only one line of them is for Postbox."""

import os

from psycopg.conninfo import conninfo_to_dict

INSTALLED_APPS = ["orders", "postbox.contrib.django"]

_server = conninfo_to_dict(os.environ.get("DATABASE_URL", "postgresql:///shop"))
DATABASES = {
    "default": {
        "ENGINE": "django.db.backends.postgresql",
        "NAME": _server.pop("dbname"),
        "OPTIONS": _server,
        "CONN_MAX_AGE": 600,
    }
}

DEBUG = True
SECRET_KEY = "for development only"
ROOT_URLCONF = "orders.views"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
TEMPLATES = [{"BACKEND": "django.template.backends.django.DjangoTemplates", "APP_DIRS": True}]
EMAIL_BACKEND = "django.core.mail.backends.console.EmailBackend"
