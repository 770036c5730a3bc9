from django.db import models


class Order(models.Model):
    email = models.EmailField()
    cents = models.PositiveIntegerField()


class Payment(models.Model):
    order = models.ForeignKey(Order, models.CASCADE)
