"""The Django project that benchmarks/django_jobs.py runs."""
