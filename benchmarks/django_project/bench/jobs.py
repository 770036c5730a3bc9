from bench.models import Entry
from postbox import Job
from postbox.contrib.django import completing


class Write(Job):
    number: int

    def handle(self, ctx):
        Entry.objects.create(number=self.number)


class WriteOnce(Job):
    number: int

    def handle(self, ctx):
        with completing(ctx):
            Entry.objects.create(number=self.number)
