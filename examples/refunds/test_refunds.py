from decimal import Decimal

import pytest
from refunds import LEDGER, FulfilOrder


@pytest.fixture
def order(postbox):
    postbox.call(lambda box: box.db.execute(LEDGER))

    def place(*items):
        job_id = postbox.dispatch(FulfilOrder(order=1, items=list(items), amount=Decimal("9.50")))
        postbox.drain()
        return job_id

    return place


def ledger(postbox):
    query = "select array_agg(what order by id) from ledger"
    return postbox.call(lambda box: box.db.fetchval(query))


def test_an_approved_order_is_shipped(postbox, order):
    postbox.send(order("book", "lamp"), "approval", True)
    postbox.drain()
    assert ledger(postbox) == ["charged 9.50", "shipped 1-book, 1-lamp"]


def test_without_an_answer_it_is_refunded_after_three_days(postbox, order):
    order("book")
    postbox.travel(2 * 86_400)
    postbox.drain()
    assert ledger(postbox) == ["charged 9.50"]
    postbox.drain(wait=True)
    assert ledger(postbox)[1:] == ["refunded 9.50: no message 'approval' came in time"]


def test_what_cannot_be_shipped_is_refunded(postbox, order):
    postbox.send(order("piano"), "approval", True)
    postbox.drain(allow_errors=True)
    assert ledger(postbox) == ["charged 9.50", "refunded 9.50: no carrier takes a piano"]
