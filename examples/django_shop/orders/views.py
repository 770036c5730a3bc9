from django.db import transaction
from django.forms import modelform_factory
from django.http import JsonResponse
from django.urls import path
from django.views.decorators.http import require_POST

from orders.jobs import ChargeOrder
from orders.models import Order
from postbox.contrib.django import dispatch

OrderForm = modelform_factory(Order, fields=["email", "cents"])


@require_POST
def place_order(request):
    form = OrderForm(request.POST)
    if not form.is_valid():
        return JsonResponse(form.errors, status=400)
    with transaction.atomic():  # the order and its job are stored together, or neither is
        order = form.save()
        dispatch(ChargeOrder(order=order.id))
    return JsonResponse({"order": order.id}, status=201)


urlpatterns = [path("orders", place_order)]
