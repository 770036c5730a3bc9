from django.db import models


class Entry(models.Model):
    number = models.IntegerField()
