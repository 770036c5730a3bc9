import os

from psycopg.conninfo import conninfo_to_dict

ENTRANT = os.environ["ENTRANT"]
KEEPS_CONNECTIONS = bool(os.environ["KEEPS_CONNECTIONS"])

_server = conninfo_to_dict(os.environ["DATABASE_URL"])
DATABASES = {
    "default": {
        "ENGINE": "django.db.backends.postgresql",
        "NAME": _server.pop("dbname"),
        "OPTIONS": _server,
        "CONN_MAX_AGE": None if KEEPS_CONNECTIONS else 0,
    }
}
SECRET_KEY = "for a benchmark"
LOGGING = {"version": 1, "loggers": {"django": {"level": "WARNING"}}}
INSTALLED_APPS = ["bench"]

if ENTRANT.startswith("postbox"):
    INSTALLED_APPS.append("postbox.contrib.django")
    TASKS = {"default": {"BACKEND": "postbox.contrib.django.Backend"}}
elif ENTRANT == "django-tasks-db":
    INSTALLED_APPS.append("django_tasks_db")
    TASKS = {"default": {"BACKEND": "django_tasks_db.DatabaseBackend"}}
