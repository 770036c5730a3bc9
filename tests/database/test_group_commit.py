import asyncio

from postbox.database.group_commit import GroupCommit


def doubler(groups, error):
    async def write(numbers):
        groups.append(numbers)
        if 3 in numbers:
            raise error
        return [2 * number for number in numbers]

    return GroupCommit(write, may_split=lambda error: isinstance(error, ValueError))


async def test_a_bad_item_fails_alone():
    commits = doubler(groups := [], error := ValueError())
    assert await asyncio.gather(*map(commits.submit, range(4)), return_exceptions=True) == [
        0,
        2,
        4,
        error,
    ]
    assert groups == [[0, 1, 2, 3], [0, 1], [2, 3], [2], [3]]


async def test_after_any_other_error_nothing_is_written_again():
    commits = doubler(groups := [], error := OSError())
    assert (
        await asyncio.gather(*map(commits.submit, range(4)), return_exceptions=True) == [error] * 4
    )
    assert len(groups) == 1


async def test_a_caller_that_left_does_not_cost_the_others_their_results():
    commits = doubler([], ValueError())
    left, stayed = (asyncio.create_task(commits.submit(number)) for number in (1, 2))
    asyncio.get_running_loop().call_soon(left.cancel)
    assert await stayed == 4 and left.cancelled()
