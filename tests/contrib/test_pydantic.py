from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

import pytest
from pydantic import BaseModel, ConfigDict, Field, SecretStr

from postbox import DefinitionError, DispatchError, Job


class Line(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True)

    due_on: date = Field(alias="dueOn")
    item_count: int = Field(0, serialization_alias="itemCount")


class Special(Line):
    why: str = ""


class Login(BaseModel):
    password: SecretStr


@dataclass
class Account:
    login: Login


@dataclass
class Total:
    lines: list[Line]
    last: date


LINE = Line(dueOn=date(2030, 1, 2), item_count=3)


class Sum(Job):
    lines: list[Line]
    extra: Line | None = LINE
    account: Account | None = None
    anything: Any = None

    unique = True

    def handle(self, ctx: "Unresolvable") -> "Total":  # noqa: F821
        return Total([*self.lines, self.extra], self.lines[-1].due_on)


class Card(BaseModel):
    number: str


class Charge(Job):
    card: Card

    secret = ("card",)
    tries = 1

    async def handle(self, ctx) -> int:
        raise ValueError(f"declined {self.card.number}")


async def test_models_are_arguments_and_results(open_box):
    box = await open_box(Sum)
    job_id = await box.dispatch(Sum(lines=[LINE]))
    assert await box.dispatch(Sum(lines=[LINE])) == job_id
    await box.drain()
    assert await box.result(job_id, Sum) == Total([LINE, LINE], LINE.due_on)
    assert (await box.result(job_id))["last"] == "2030-01-02"
    with pytest.raises(TypeError, match=r"not what Charge\.handle returns"):
        await box.result(job_id, Charge)


async def test_a_model_that_would_come_back_changed_is_refused(open_box):
    box = await open_box(Sum)
    refused = {
        "whose password would come back changed": {"account": Account(Login(password="pw"))},
        "a Special that would come back as Line": {"extra": Special(dueOn=LINE.due_on)},
        "a Line that would come back as dict": {"anything": LINE},
        r"Line\.dueOn: Field required": {"extra": {}},
    }
    for message, arguments in refused.items():
        with pytest.raises(DispatchError, match=message):
            await box.dispatch(Sum(lines=[], **arguments))


async def test_a_secret_model_is_masked(open_box):
    box = await open_box(Charge)
    job_id = await box.dispatch(Charge(card=Card(number="4111-1111")))
    await box.drain()
    assert (await box.jobs.get(job_id)).error == "ValueError: declined ********"


@dataclass
class Folder:
    path: Path


@pytest.mark.parametrize("annotation", [Path, list[Folder], dict[str, Path | None], Line | Login])
def test_a_type_that_cannot_be_stored_is_refused_with_its_class(annotation):
    with pytest.raises(DefinitionError, match=r"Bad\.thing cannot be stored"):

        class Bad(Job):
            thing: annotation


class Early(Job):
    later: "Later"
    anything: object = None


@dataclass
class Later:
    more: "list[Later]"


async def test_a_type_may_be_defined_later_or_hold_itself(open_box):
    class Tree(Job):
        root: Later

    box = await open_box()
    assert await box.dispatch_many([Early(later=Later([]), anything=1), Tree(root=Later([]))])
