import pytest
from orders.jobs import ChargeOrder
from orders.models import Payment


@pytest.mark.django_db
def test_only_a_valid_order_is_charged(client, postbox):
    client.post("/orders", {"email": "ada", "cents": 1250})
    postbox.assert_nothing_dispatched()

    order = client.post("/orders", {"email": "ada@example.com", "cents": 1250}).json()["order"]
    postbox.assert_dispatched(ChargeOrder(order=order), times=1)


@pytest.mark.django_db(transaction=True)
def test_a_paid_order_gets_its_receipt(client, postbox, mailoutbox):
    client.post("/orders", {"email": "ada@example.com", "cents": 1250})
    postbox.drain()

    assert Payment.objects.count() == 1
    assert "1250 cents" in mailoutbox[0].body
