import os

from celery import Celery
from django.apps import apps
from django.conf import settings

app = Celery(broker=f"redis://127.0.0.1:{os.environ['REDIS_PORT']}")
app.conf.task_ignore_result = True
app.conf.worker_prefetch_multiplier = 64
if settings.KEEPS_CONNECTIONS:
    app.conf.CELERY_DB_REUSE_MAX = 10**9  # Celery goes by this, and not by CONN_MAX_AGE


@app.task
def write(number):
    apps.get_model("bench", "Entry").objects.create(number=number)
