from django.apps import AppConfig


class LabConfig(AppConfig):
    name = "lab"

    def ready(self):
        from lab import jobs  # noqa: F401  (as a module of signal receivers would)
