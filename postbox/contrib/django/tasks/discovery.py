"""A job module that holds the job class of each task in the project.

It finds those in each app's `tasks`, and all that are defined once the views are imported.
"""

from django.conf import settings
from django.tasks import Task

from postbox.config.modules import import_all, import_named
from postbox.contrib.django.project import modules_named, task_backends
from postbox.contrib.django.tasks import jobs


def _import_tasks() -> None:
    if urls := getattr(settings, "ROOT_URLCONF", None):
        import_named(urls, "URL")
    options = task_backends()[0].options
    for name in modules_named("tasks"):
        for module in import_all(name, "task"):
            for value in vars(module).values():
                if isinstance(value, Task):  # even another backend's, which `using` can change
                    jobs.register(value, options)


_import_tasks()
globals().update(jobs.known)
