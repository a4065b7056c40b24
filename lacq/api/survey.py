"""Questions out as a spreadsheet, and the filled-in sheet back as answers."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import msgspec
import pyarrow as pa

from kgstore.errors import InputError
from kgstore.progress import Progress, silent
from kgstore.readers.sheets import find_header, read_sheet
from kgstore.readers.source import existing_file
from kgstore.records import Answer
from kgstore.rules.rule import Kind
from kgstore.writers.csv import lines_of
from kgstore.writers.destinations import write_file
from lacq.api.learn import kinds_for
from lacq.api.objects import locate
from lacq.core.looks import everyday_looks
from lacq.core.query import Query
from lacq.questions import BY_KIND, query_of
from lacq.questions.objects import ObjectQuery
from lacq.questions.rules import RuleQuery
from lacq.questions.similarity import SimilarityQuery
from lacq.session.answer_log import MemoryAnswerLog, in_force
from lacq.session.budget import Budget
from lacq.session.session import SKIP_KEY, SKIPPED, Question, Respondent, Session
from lacq.training.executor import Executor
from lacq.training.group import TrainingGroup
from lacq.training.trainer import Trainer
from lacq.workspace.destinations import SURVEY_COLUMNS, file_destination
from lacq.workspace.revisions import Revision, followed, load_revisions
from lacq.workspace.workspace import Location, Workspace

COLUMNS = ("question", "choices", "answer", "by", "class", "key")
MAX_ROWS = 100_000


@dataclass(frozen=True)
class SurveyReport:
    """How many of a sheet's rows became answers, were in force already, or were left blank."""

    recorded: int
    repeated: int
    blank: int
    labelled: dict[str, int]


class _GoneError(InputError):
    """A row asks about a box that the workspace no longer has."""


class _Key(msgspec.Struct, array_like=True, omit_defaults=True):
    """A row's `key` cell."""

    target: str
    kind: str
    subject: tuple[str, ...]
    revisions: Annotated[int, msgspec.Meta(ge=0)] = 0  # how many the workspace had, which tells what the ids meant


def write_survey(
    workspace: Workspace,
    *classes: str,
    to: Location | None = None,
    budget: int = 10,
    questions: str | None = None,
    answered: bool = False,
    executor: Executor | None = None,
    progress: Progress = silent,
) -> int:
    """Write `budget` new questions per class, and with `answered` those asked before too. Returns how many."""
    path = None if to is None else file_destination(workspace.path, to, is_survey=True)
    if path and _holds_unread_answers(workspace, path):
        raise InputError(f"{path} holds answers that are not recorded; `lacq survey import` it, or choose another name")
    trainer = Trainer(workspace, executor=executor, progress=progress)
    names = [spec.name for spec in trainer.class_specs(classes)]
    if not names:
        raise InputError("no class has been started; `lacq learn-class NAME --budget 0` starts one")
    earlier = [a for a in in_force(workspace.store.answers()) if a.target in names and a.source != "synthetic"]
    queries = [*dict.fromkeys(map(query_of, earlier if answered else ()))]
    queries += _batch(trainer, names, earlier, questions, Budget(budget))
    revisions = len(load_revisions(workspace))
    rows = [_row(workspace, query, revisions) for query in queries]
    table = pa.Table.from_pylist(rows, pa.schema(dict.fromkeys(COLUMNS, pa.string())))
    header = "\ufeff" + ",".join(COLUMNS) + "\n"  # without the mark, Excel misreads what is not ASCII
    write_file(path, [header.encode(), lines_of(table)])
    return len(rows)


def read_survey(
    workspace: Workspace,
    path: Location,
    *,
    by: str | None = None,
    replace: bool = False,
    executor: Executor | None = None,
    progress: Progress = silent,
) -> SurveyReport:
    """Record a filled-in sheet, all of which is checked first.

    A row is answered by the name in it, else by `by`, else by the sheet's file name. Only with `replace` may it
    change what that name answered before.
    """
    trainer = Trainer(workspace, executor=executor, progress=progress)
    earlier = [] if replace else in_force(workspace.store.answers())
    said = {(a.by, query_of(a)): a for a in earlier if a.source == "person" and a.low is not None}
    groups, revisions = trainer.prepare(), load_revisions(workspace)
    replies: dict[str, dict[Query, str]] = defaultdict(dict)
    blank = 0
    for row in _rows(Path(path)):
        if row["answer"] is None:
            blank += 1
            continue
        try:
            query = _query(row["key"], revisions)
            if query.target not in groups or not _is_about(query, groups[query.target]):
                raise InputError("it is not a question about this workspace")
            key = _key(query, row["answer"])
            name = row.get("by") or by or Path(path).name
            if (before := said.get((name, query))) and not _is_repeat(before, query, key):
                raise InputError(
                    f"{name!r} answered {before.value!r} before; --replace changes that, and --by names another"
                )
            if replies[name].setdefault(query, key) != key:
                raise InputError("it has two different answers under one name; fill in the column 'by'")
        except InputError as error:
            raise InputError(f"{path}, at {row.get('question') or row['key']!r}: {error}") from error
    names = list(dict.fromkeys(query.target for keys in replies.values() for query in keys))
    recorded = 0
    for name, keys in replies.items():
        session = trainer.session(names, Respondent(name), (), Budget())
        for query, key in keys.items():
            session.answer(Question(query), key)
        recorded += len(session.given)
    fits = trainer.train_and_publish() if names else {}
    labelled = {name: fits[name].labels().labelled for name in names}
    return SurveyReport(recorded, sum(map(len, replies.values())) - recorded, blank, labelled)


def _batch(
    trainer: Trainer, names: Sequence[str], earlier: Sequence[Answer], questions: str | None, budget: Budget
) -> Iterator[Query]:
    """The loop's own questions. Each is given a middling answer, kept nowhere, so that the next asks something else."""
    for name, group in trainer.prepare(names).items():
        answer_log = MemoryAnswerLog(group.items.graph)
        for answer in earlier:
            answer_log.add_answer(answer)
        kinds = kinds_for(trainer.workspace, questions, group.items.arity)
        session = Session(
            {name: group.strategy}, answer_log, Respondent("survey"), kinds, budget, trainer.class_specs()
        )
        while question := session.next_question():
            choices = question.query.choices
            session.answer(question, min(choices, key=lambda choice: abs(choice.low + choice.high - 0.9)).key)
            yield question.query


def _row(workspace: Workspace, query: Query, revisions: int) -> dict[str, str]:
    places = [f" ({place})" for place in locate(workspace, query.ids)] if isinstance(query, ObjectQuery) else []
    return {
        "question": "".join([query.text, *places]),
        "choices": " / ".join(choice.label for choice in query.choices),
        "answer": "",
        "by": "",
        "class": query.target,
        "key": msgspec.json.encode(_Key(query.target, query.kind, query.subject, revisions)).decode(),
    }


def _holds_unread_answers(workspace: Workspace, path: Path) -> bool:
    """Whether someone has filled in a sheet at this path, and it has not been imported since."""
    try:
        rows = _rows(path)
    except InputError:
        return False
    revisions, unread = load_revisions(workspace), set()
    for row in rows:
        if reply := row["answer"]:
            try:
                unread.add((_query(row["key"], revisions), reply))
            except _GoneError:  # no answer about it can be recorded
                continue
            except InputError:
                return True
    for answer in workspace.store.answers():
        query = query_of(answer)
        unread -= {(asked, reply) for asked, reply in unread if asked == query and _says(reply, answer, query)}
    return bool(unread)


def _says(reply: str, answer: Answer, query: Query) -> bool:
    key = query.key_for(reply)
    return key is None or _is_repeat(answer, query, key)  # a skip is nothing to lose


def _rows(path: Path) -> list[dict[str, str | None]]:
    file = existing_file(path)
    file.require_content()
    header = find_header(file, SURVEY_COLUMNS)
    if header is None:
        raise file.error("no row names the columns 'answer' and 'key'; is this a sheet from `lacq survey export`?")
    sheet = read_sheet(file, header, COLUMNS)
    if len(sheet) > MAX_ROWS:
        raise file.error(f"a survey has at most {MAX_ROWS:,} rows")
    rows: list[dict[str, str | None]] = sheet.cast(
        pa.schema(dict.fromkeys(sheet.column_names, pa.string()))
    ).to_pylist()
    return rows


def _query(cell: str | None, revisions: Sequence[Revision]) -> Query:
    """Under the ids that its objects have now."""
    try:
        key = msgspec.json.decode(cell or "", type=_Key)
        query = BY_KIND[key.kind].about(key.target, key.subject)
    except (msgspec.DecodeError, KeyError, IndexError, TypeError):
        raise InputError("its 'key' cell has been changed") from None
    if not isinstance(query, ObjectQuery):
        return query
    if (ids := followed(query.ids, revisions[key.revisions :])) is None:
        raise _GoneError("an ingest has removed its box since the sheet was written; empty its answer")
    return ObjectQuery(query.target, ids)


def _is_about(query: Query, group: TrainingGroup) -> bool:
    items = group.items
    if isinstance(query, RuleQuery):
        rule = query.rule
        is_visible = set(rule.names(Kind.CLASS)) <= set(items.graph.classes)
        return is_visible and (rule.head, rule.arity) == (query.target, items.arity)
    if isinstance(query, SimilarityQuery):
        return set(query.subject) <= {*items.known, *(everyday_looks().nouns if items.graph.looks else ())}
    return len(query.subject) == items.arity and bool(items.rows_of([query.subject])[0] >= 0)


def _is_repeat(answer: Answer, query: Query, key: str) -> bool:
    return any((choice.key, choice.value) == (key, answer.value) for choice in query.choices)


def _key(query: Query, reply: str) -> str:
    key = query.key_for(reply) or (SKIP_KEY if reply.casefold() in (SKIP_KEY, SKIPPED) else None)
    if key is None:
        raise InputError(f"{reply!r} is not one of {', '.join(choice.value for choice in query.choices)} or skip")
    return key
