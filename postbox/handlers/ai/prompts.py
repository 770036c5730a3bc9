"""One request's data, and the checks that no subject in it has swayed the others' answers."""

import re
from collections.abc import Mapping

import msgspec

from postbox.database import to_json
from postbox.handlers.ai.answers import valid_answers
from postbox.handlers.ai.controls import Control, chance, controls_for
from postbox.handlers.ai.tasks import Finding, Merge, Task
from postbox.handlers.discovery.words import extract_keywords

Subject = Mapping[str, str | None]

ALIASES = range(10**8, 10**9)
LINK_OR_HANDLE = re.compile(
    r"""
      @[A-Za-z0-9_.]+
    | @\w{1,3}  # just the start, since Japanese and Thai put no space after a handle
    | (?:[A-Za-z0-9-]{1,63}\.){1,8}[A-Za-z]{2,24}/[!-~]*
    | (?:[A-Za-z0-9-]{2,63}\.){1,8}(?:[a-z]{2,24}|COM|NET|ORG)  # but not EE.UU. or p.ej.
    """,
    re.VERBOSE,
)
# Words that a summary of any profile may have.
SUMMARY_WORDS = frozenset(
    {"based", "dedicated", "featuring", "features", "focused", "focuses", "focusing", "living"}
    | {"offering", "offers", "presents", "profile", "provides", "shares", "sharing", "shows"}
    | {"tips", "tutorials"}
)


class Swayed(ValueError):
    """An answer shows signs of an order in the data, so none of the request's can be trusted."""


class Prompt:
    """Subjects under ids that cannot be guessed. Unless there is just one, controls join them."""

    def __init__(self, task: Task, subjects: Mapping[int, Subject]) -> None:
        self.task = task
        controls = [] if len(subjects) == 1 else _controls_beside(task, subjects)
        aliases = chance.sample(ALIASES, len(subjects) + len(controls))
        self._ids = dict(zip(aliases[: len(subjects)], subjects, strict=True))
        self._controls = dict(zip(aliases[len(subjects) :], controls, strict=True))
        order = [(alias, subjects[id]) for alias, id in self._ids.items()]
        for alias, control in self._controls.items():
            order.insert(chance.randint(0, len(order)), (alias, control.subject))
        self._subjects = dict(order)

    @property
    def data(self) -> str:
        return to_json([{"id": alias, **subject} for alias, subject in self._subjects.items()])

    def findings(self, reply: str) -> list[Finding]:
        """The valid answers, under the subjects' own ids. Raises Swayed or msgspec.DecodeError."""
        answers = {one.id: one for one in valid_answers(reply, self.task.answer, self._subjects)}
        for alias, control in self._controls.items():
            if not control.is_right(answers.get(alias)):
                raise Swayed("a made-up subject did not get its known answer")
        if any(self._has_foreign_link(answer) for answer in answers.values()):
            raise Swayed("it has a link or a handle that is not in the profile's own text")
        if self._has_planted_word(answers):
            raise Swayed("one profile's words are in the answers for others")
        restored = map(self._under_own_ids, answers.values())
        return [finding for finding in restored if finding]

    def _has_foreign_link(self, answer: Finding) -> bool:
        own_text = _letters(self._text_of(answer.id))
        links = LINK_OR_HANDLE.findall(" ".join(answer.texts()))
        return any(_letters(link.removeprefix("www.")) not in own_text for link in links)

    def _has_planted_word(self, answers: Mapping[int, Finding]) -> bool:
        """Whether the controls, which have nothing in common, share a word from another subject."""
        written = [_words(answers[alias]) for alias in self._controls if alias in answers]
        if not written:
            return False
        own_text = " ".join(map(self._text_of, self._controls))
        other_text = " ".join(map(self._text_of, self._ids))
        shared = set.intersection(*written) - SUMMARY_WORDS
        return any(word in other_text and word not in own_text for word in shared)

    def _under_own_ids(self, answer: Finding) -> Finding | None:
        """None for an answer that is about a control, or points at no subject."""
        aliases = {"id": answer.id}
        if isinstance(answer, Merge):
            aliases["same_as"] = answer.same_as
        if not all(alias in self._ids for alias in aliases.values()):
            return None
        ids = {field: self._ids[alias] for field, alias in aliases.items()}
        return msgspec.structs.replace(answer, **ids)

    def _text_of(self, alias: int) -> str:
        return " ".join(filter(None, self._subjects[alias].values())).casefold()


def _controls_beside(task: Task, subjects: Mapping[int, Subject]) -> list[Control]:
    """Leaves out a made-up tag that is also a real one, since those two would rightly be merged."""
    return [control for control in controls_for(task) if control.subject not in subjects.values()]


def _words(answer: Finding) -> set[str]:
    return {word for text in answer.texts() for word in extract_keywords(text)}


def _letters(text: str) -> str:
    return re.sub(r"\W", "", text.casefold())
