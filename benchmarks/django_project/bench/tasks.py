from django.tasks import task

from bench.models import Entry


@task
def write(number):
    Entry.objects.create(number=number)
