"""The app that makes workers serve the queues that TASKS names."""

from postbox.app import App
from postbox.contrib.django.project import task_backends
from postbox.queues.options import QueueDefaults

_queues = {queue for backend in task_backends() for queue in backend.queues} - {"default"}

app = App("django_tasks", queues={queue: QueueDefaults() for queue in sorted(_queues)})
