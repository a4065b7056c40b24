"""The `Store` interface, written once for any database that speaks Cypher."""

import hashlib
import uuid
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

import msgspec
import pyarrow.compute as pc

from kgstore.errors import StoreError
from kgstore.progress import Progress, silent
from kgstore.records import LABELS, Answer, Lesson, Moves, Outcome, RuleRecord
from kgstore.rules.box_index import CROWDED
from kgstore.rules.cypher import Matcher, Parameters
from kgstore.rules.parser import parse_rule
from kgstore.rules.rule import Kind, Rule
from kgstore.scenes import Counts, Scenes
from kgstore.stores import queries
from kgstore.stores.counting import Counter, is_slow
from kgstore.stores.crowded import count_crowded, needs_box_index
from kgstore.stores.database import Database, Run, table_of

T = TypeVar("T")

_ANSWERS_PER_QUERY = 5000


class _State(NamedTuple):
    version: str = "empty"
    known: str = "null"  # JSON
    loads: int = 0
    untidy: bool = False  # some stored images are not visible: they are being loaded, or have been replaced


class CypherStore:
    """One workspace's graph. `Store` describes the methods."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self._largest: dict[_State, int] = {}

    def version(self) -> str:
        return self._state().version

    def counts(self) -> Counts:
        (row,) = self._steadily(lambda state: self.database.read(queries.COUNTS, loads=state.loads))
        return Counts(*(int(number or 0) for number in row))

    def known(self) -> tuple[str, ...] | None:
        names = msgspec.json.decode(self._state().known)
        return None if names is None else tuple(names)

    def load(
        self,
        scenes: Scenes,
        *,
        known: Collection[str] | None,
        progress: Progress = silent,
        version: str | None = None,
        moves: Moves | None = None,
    ) -> None:
        """A copy of another store passes that store's `version`, so that what was derived from it stays valid."""
        known_json = _json(None if known is None else sorted(set(known)))
        state, is_simulation = self._state(), known is not None
        if not len(scenes.images) and known_json == state.known and version is None:
            return
        if known is None:
            stored = self.database.read(queries.NAMES, loads=state.loads) if state.loads else []
            known = [*pc.unique(scenes.objects["name"]).drop_null().to_pylist(), *(name for (name,) in stored)]
        classes, version = set(known), version or uuid.uuid4().hex

        def commit(run: Run) -> None:
            _take_turn(run)
            run(queries.SET_VERSION, version=version, known=known_json)
            if no_longer_known := [name for (name,) in run(queries.IDLE_CLASSES) if name not in classes]:
                run(queries.DELETE_CLASSES, names=no_longer_known)
            _add_classes(run, classes)
            stale = [each for each in _lessons(run) if each.arity == 1 and each.simulated != is_simulation]
            _put_lessons(run, [replace(lesson, simulated=is_simulation) for lesson in stale])
            if moves:
                _follow(run, moves)

        if len(scenes.images):
            self.database.load(scenes, commit, progress)
        else:
            self.database.write(commit)

    def scenes(self) -> Scenes:
        return self._steadily(lambda state: self.database.scenes(state.loads))

    def coverage(self, rule: Rule) -> int:
        published = [row for row in self.database.read(queries.PUBLISHED) if row[2]]
        is_simulated = {(Kind.CLASS if arity == 1 else Kind.RELATION, name): on for name, _, arity, on in published}
        withheld = [predicate for predicate in is_simulated if is_simulated[predicate]]
        database = self.database
        kind, lanes = Counter if database.has_tallies else Matcher, database.lanes if is_slow(rule) else 1

        def count(state: _State) -> int:
            parameters = Parameters(loads=state.loads, lanes=lanes, crowded=CROWDED)
            matcher = partial(kind, database.workspace, parameters.bind, database.edge, is_simulated, withheld)
            images, total = [queries.VISIBLE] * state.untidy, 0
            if needs_box_index(rule) and self._most_objects(state) > CROWDED:
                crowded = matcher([*images, queries.IS_CROWDED])
                total = count_crowded(rule, crowded, lambda query: database.read(query, **parameters))
                images.append(queries.IS_SPARSE)
            query = matcher(images + [queries.IN_LANE] * (lanes > 1)).count(rule)
            with ThreadPoolExecutor(lanes) as pool:
                parts = pool.map(lambda lane: database.read(query, lane=lane, **parameters), range(lanes))
                return total + sum(int(rows[0][0] or 0) for rows in parts)

        return self._steadily(count)

    def lessons(self) -> list[Lesson]:
        return sorted(_lessons(self.database.read), key=lambda lesson: (lesson.order, lesson.name))

    def put_lessons(self, lessons: Sequence[Lesson]) -> None:
        self._write(lambda run: _put_lessons(run, lessons))

    def forget(self, name: str) -> None:
        self.revise(forget=[name])

    def answers(self) -> list[Answer]:
        return _answers(self.database.read)

    def add_answer(self, answer: Answer, rule: RuleRecord | None = None) -> Answer:
        key = uuid.uuid4().hex  # lets a second try see that the first was committed

        def work(run: Run) -> int:
            if committed := run(queries.ANSWER_NUMBER, key=key):
                return int(committed[0][0])
            if not answer.withdrawn:
                run(queries.SUPERSEDE, **_fields(answer))
            return self._append(run, [answer], [key], {answer.number: rule} if rule else {})

        return replace(answer, number=self._write(work))

    def revise(
        self,
        *,
        withdraw: Collection[int] = (),
        forget: Collection[str] = (),
        lessons: Sequence[Lesson] = (),
        add: Sequence[Answer] = (),
        rules: Mapping[int, RuleRecord] | None = None,
    ) -> None:
        keys = [uuid.uuid4().hex for _ in add]
        latest = {_question_and_respondent(answer): at for at, answer in enumerate(add) if not answer.withdrawn}
        add = [replace(a, withdrawn=latest.get(_question_and_respondent(a)) != at) for at, a in enumerate(add)]

        def work(run: Run) -> None:
            if keys and run(queries.ANSWER_NUMBER, key=keys[0]):
                return
            superseded = (a.number for a in (_answers(run) if latest else ()) if _question_and_respondent(a) in latest)
            if numbers := sorted({*withdraw, *superseded}):
                for name in {name for (name,) in run(queries.WITHDRAW_MANY, numbers=numbers)}:
                    run(queries.RETIRE_RULES, name=name)
            for name in forget:
                _unpublish(run, name)
                for query in (queries.WITHDRAW_ALL, queries.RETIRE_RULES, queries.DELETE_RULES, queries.FORGET_LESSON):
                    run(query, name=name)
            _put_lessons(run, lessons)
            if add:
                self._append(run, add, keys, rules or {})

        if withdraw or forget or lessons or add:
            self._write(work)

    def withdraw(self, number: int) -> None:
        def work(run: Run) -> None:
            if not (found := run(queries.WITHDRAW, number=number)):
                raise StoreError(f"there is no answer number {number}")
            run(queries.RETIRE_RULES, name=found[0][0])

        self._write(work)

    def rules(self) -> list[RuleRecord]:
        return [_rule_record(row) for row in self.database.read(queries.RULES)]

    def asked_rules(self) -> dict[int, RuleRecord]:
        return {number: _rule_record(row) for number, *row in self.database.read(queries.ASKED_RULES)}

    def publish(self, outcome: Outcome) -> None:
        name, labels = outcome.name, outcome.labels
        arity = None if not len(labels) else 1 if labels["other_id"].null_count else 2

        def work(run: Run) -> None:
            _add_classes(run, [name, *(other for other, _ in outcome.resembles)])
            _unpublish(run, name)
            run(queries.SET_FINGERPRINT, name=name, fingerprint=outcome.fingerprint, arity=arity)
            for rank, record in enumerate(outcome.rules):
                self._put_rule(run, record, rank)
            run(queries.RETIRE_RULES, name=name)
            run(queries.DELETE_RULES, name=name)
            for rank, (other, similarity) in enumerate(outcome.resembles):
                run(queries.ADD_RESEMBLES, name=name, other=other, similarity=float(similarity), rank=rank)
            if arity:
                self.database.label(run, name, labels)

        self._write(work)

    def outcome(self, name: str) -> Outcome | None:
        """Its labels are sorted by id."""

        def work(run: Run) -> Outcome | None:
            for fingerprint, arity in run(queries.FINGERPRINT, name=name):
                labels = table_of(run(queries.LABELS[arity], name=name) if arity else [], LABELS)
                return Outcome(
                    name,
                    fingerprint,
                    tuple(map(_rule_record, run(queries.RANKED_RULES, name=name))),
                    labels.sort_by([("id", "ascending"), ("other_id", "ascending")]),
                    tuple((other, similarity) for other, similarity in run(queries.RESEMBLES, name=name)),
                )
            return None

        while True:  # until no other outcome was published between the queries
            outcome = work(self.database.read)
            if outcome is None or outcome.fingerprint == self.fingerprints().get(name):
                return outcome

    def fingerprints(self) -> dict[str, str]:
        return {name: fingerprint for name, fingerprint, *_ in self.database.read(queries.PUBLISHED)}

    def seal(self) -> None:
        """Refuse every later write, because the workspace has moved on."""
        self.database.write(lambda run: (run(queries.LOCK), run(queries.SEAL)))

    def close(self) -> None:
        self.database.close()

    def _state(self) -> _State:
        rows = self.database.read(queries.STATE)
        return _State(*rows[0]) if rows else _State()

    def _most_objects(self, state: _State) -> int:
        """In any one image."""
        if (most := self._largest.get(state)) is None:
            most = int(self.database.read(queries.MOST_OBJECTS, loads=state.loads)[0][0] or 0)
            self._largest = {state: most}
        return most

    def _steadily(self, read: Callable[[_State], T]) -> T:
        """Read again if a load began or ended meanwhile, since Neo4j gives a reader no snapshot."""
        after = self._state()
        while True:
            before, result, after = after, read(after), self._state()
            if before == after:
                return result

    def _write(self, work: Callable[[Run], T]) -> T:
        def in_turn(run: Run) -> T:
            _take_turn(run)
            return work(run)

        return self.database.write(in_turn)

    def _append(self, run: Run, answers: Sequence[Answer], keys: list[str], rules: Mapping[int, RuleRecord]) -> int:
        """Number the answers, and link each to its rule or else to its class. Returns the last number."""
        last = int(run(queries.TAKE_NUMBERS, count=len(answers))[0][0])
        rows = [
            _fields(answer) | {"key": key, "number": number}
            for number, (answer, key) in enumerate(zip(answers, keys, strict=True), start=last - len(answers) + 1)
        ]
        for start in range(0, len(rows), _ANSWERS_PER_QUERY):
            run(queries.ADD_ANSWERS, rows=rows[start : start + _ANSWERS_PER_QUERY])
        by_class = defaultdict(list)
        for answer, key in zip(answers, keys, strict=True):
            if rule := rules.get(answer.number):
                run(queries.LINK_ANSWER_TO_RULE, key=key, rule=self._put_rule(run, rule, rank=None))
                if answer.withdrawn:
                    run(queries.RETIRE_RULES, name=rule.rule.head)
            else:
                by_class[answer.target].append(key)
        _add_classes(run, by_class)
        for name, own in by_class.items():
            run(queries.LINK_ANSWERS_TO_CLASS, keys=own, name=name)
        return last

    def _put_rule(self, run: Run, record: RuleRecord, rank: int | None) -> str:
        text, head, used = str(record.rule), record.rule.head, record.rule.names(Kind.CLASS)
        key = f"{self.database.workspace}:{hashlib.sha256(text.encode()).hexdigest()[:32]}"
        _add_classes(run, [head, *used])
        precision = None if record.precision is None else float(record.precision)
        facts = {"question": record.question, "coverage": int(record.coverage), "precision": precision, "rank": rank}
        caption = ", ".join(map(str, record.rule.body))  # Browser has room for few words
        run(queries.PUT_RULE, rule=key, title=caption, text=text, name=head, **facts)
        run(queries.LINK_DEFINES, rule=key, name=head)
        for name in used:
            run(queries.LINK_USES, rule=key, name=name)
        if relations := record.rule.names(Kind.RELATION):  # only a learned one has a node
            run(queries.LINK_USES_RELATIONS, rule=key, names=list(relations))
        return key


def _take_turn(run: Run) -> None:
    ((has_moved,),) = run(queries.LOCK)
    if has_moved:
        raise StoreError("this workspace has moved to another store; start the command again")


def _answers(run: Run) -> list[Answer]:
    return [Answer(target, kind, tuple(subject), *rest) for target, kind, subject, *rest in run(queries.ANSWERS)]


def _fields(answer: Answer) -> dict[str, object]:
    return vars(answer) | {"subject": list(answer.subject), "who": answer.by, "moment": answer.at}


def _question_and_respondent(answer: Answer) -> tuple[object, ...]:
    return answer.target, answer.kind, answer.subject, answer.by, answer.source


def _lessons(run: Run) -> list[Lesson]:
    return [msgspec.json.decode(text, type=Lesson) for (text,) in run(queries.LESSONS)]


def _put_lessons(run: Run, lessons: Sequence[Lesson]) -> None:
    were_simulated = {lesson.name for lesson in _lessons(run) if lesson.simulated}
    _add_classes(run, (lesson.name for lesson in lessons))
    for lesson in lessons:
        run(queries.PUT_LESSON, name=lesson.name, lesson=_json(lesson), simulated=lesson.simulated)
        if lesson.name in were_simulated and not lesson.simulated:
            run(queries.WITHDRAW_SYNTHETIC, name=lesson.name)
            run(queries.RETIRE_RULES, name=lesson.name)


def _follow(run: Run, moves: Moves) -> None:
    def moved(ids: Sequence[str]) -> tuple[str, ...] | None:
        new = tuple(filter(None, (moves.get(each, each) for each in ids)))
        return new if len(new) == len(ids) else None

    for lesson in _lessons(run):
        if (examples := tuple(filter(None, map(moved, lesson.examples)))) != lesson.examples:
            _put_lessons(run, [replace(lesson, examples=examples)])
    for number, subject in run(queries.OBJECT_ANSWERS):
        if (new := moved(subject)) is None:
            run(queries.WITHDRAW, number=number)
        elif new != tuple(subject):
            run(queries.SET_SUBJECT, number=number, subject=list(new))


def _unpublish(run: Run, name: str) -> None:
    for _, arity in run(queries.FINGERPRINT, name=name):
        run(queries.UNRANK_RULES, name=name)
        run(queries.DELETE_RESEMBLES, name=name)
        if arity:
            run(queries.DELETE_LABELS[arity], name=name)


def _add_classes(run: Run, names: Iterable[str]) -> None:
    if distinct := sorted(set(names)):
        run(queries.ADD_CLASSES, names=distinct)


def _rule_record(row: Sequence[Any]) -> RuleRecord:
    return RuleRecord(parse_rule(row[0]), *row[1:])


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
