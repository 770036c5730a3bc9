"""A project for the tests beside this folder, which give it its database as JSON."""

import json
import os

SECRET_KEY = "for tests"
INSTALLED_APPS = ["lab", "postbox.contrib.django"]
DATABASES = {"default": json.loads(os.environ["LAB_DATABASE"])}
TIME_ZONE = "UTC"
TASKS = {
    "default": {
        "BACKEND": "postbox.contrib.django.Backend",
        "QUEUES": ["default", "emails"],
        "OPTIONS": {
            "tries": 2,
            "tasks": {
                "lab.tasks.hang": {"timeout": 0.05, "tries": 1},
                "lab.tasks.process_id": {"process": True},
            },
        },
    }
}
