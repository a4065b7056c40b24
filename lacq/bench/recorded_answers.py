"""An oracle that answers from a file, such as the model-labelled answers in benchmarks/answers/."""

import csv
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path

from kgstore.errors import InputError
from lacq.bench.results import write_text
from lacq.core.query import Query
from lacq.questions.rules import RuleQuery
from lacq.session.session import SKIP_KEY, SKIPPED, Question, Respondent

_RECORDED = Respondent("recorded", "program")


@dataclass(frozen=True)
class RecordedOracle:
    """Looks a question up by its text. It skips what the file lacks, and collects those texts in `unanswered`."""

    answers: Mapping[str, str]
    true_names: Mapping[str, str] = field(default_factory=dict)  # of classes that are taught under meaningless names
    unanswered: list[str] = field(default_factory=list)
    respondent: Respondent = _RECORDED

    def text_of(self, query: Query) -> str:
        """The question as whoever answered saw it, with the class's true name."""
        return renamed(query, self.true_names.get(query.target, query.target)).text

    def ask(self, question: Question) -> str:
        text = self.text_of(question.query)
        if text not in self.answers:
            self.unanswered.append(text)
        reply = self.answers.get(text, SKIPPED)
        key = SKIP_KEY if reply.casefold() == SKIPPED else question.query.key_for(reply)
        if key is None:
            raise InputError(f"the recorded reply {reply!r} is not an answer to {text!r}")
        return key


def renamed(query: Query, name: str) -> Query:
    """The same question about a class of another name."""
    if isinstance(query, RuleQuery):
        query = replace(query, rule=replace(query.rule, head=name))
    return replace(query, target=name)


def read_answers(path: str | PathLike[str]) -> dict[str, str]:
    """Each question's reply, from a CSV with the columns `question` and `answer`."""
    try:
        with Path(path).open(encoding="utf-8-sig", newline="") as stream:
            rows = csv.DictReader(stream, restval="")
            if not {"question", "answer"} <= set(rows.fieldnames or ()):
                raise InputError(f"{path}: the first row must name the columns 'question' and 'answer'")
            return {row["question"]: row["answer"].strip() for row in rows if row["answer"].strip()}
    except (OSError, UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"{path} is not a readable file of answers: {error}") from error


def write_unanswered(folder: Path, texts: Iterable[str]) -> None:
    """Write `unanswered.txt`, a question a line, or remove an earlier run's if nothing is missing."""
    path, missing = folder / "unanswered.txt", sorted(set(texts))
    if missing:
        write_text(path, "".join(f"{text}\n" for text in missing))
    else:
        path.unlink(missing_ok=True)
