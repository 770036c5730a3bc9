"""The backend for django.tasks, which came with Django 6."""
