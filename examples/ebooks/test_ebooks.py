"""The `postbox` fixture comes with Postbox, and finds the jobs through config.toml."""

from ebooks import ProcessBookWatermark, SealEbook, SendEbookDownloadLink, delivery

from postbox import chain


def test_a_delivery_is_three_steps(postbox):
    postbox.dispatch(delivery(7, 1, "A-1001"))
    postbox.assert_dispatched(
        chain(ProcessBookWatermark, SealEbook, SendEbookDownloadLink(user_id=7))
    )


def test_a_second_click_queues_nothing_for_a_minute(postbox):
    first = postbox.dispatch(
        ProcessBookWatermark(user_id=7, book_id=1, order_number="A-1001"), delay=10
    )
    again = ProcessBookWatermark(user_id=7, book_id=1, order_number="A-1002")
    assert postbox.dispatch(again) == first
    postbox.travel(61)
    assert postbox.dispatch(again) != first


def test_a_missing_book_is_tried_three_times_and_sends_no_link(postbox):
    postbox.dispatch(delivery(7, 404, "A-1001"))
    postbox.drain(wait=True, allow_errors=True)
    (watermark,) = postbox.dispatched(
        ProcessBookWatermark, state="failed", error="FileNotFoundError"
    )
    assert watermark.attempts == 3
    postbox.assert_dispatched(SendEbookDownloadLink, state="cancelled")
