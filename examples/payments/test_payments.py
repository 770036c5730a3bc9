from payments.jobs import RecordPayment


def test_a_payment_that_is_announced_twice_counts_once(postbox):
    for _ in range(2):
        postbox.dispatch(RecordPayment(reference="A-1001", cents=1250))
    postbox.drain()
    total = postbox.call(lambda box: box.db.fetchval("select sum(cents) from payments.received"))
    assert total == 1250
