"""The `Store` interface, written once for any database that speaks Cypher."""

import uuid
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeVar

import msgspec
import pyarrow.compute as pc

from kgstore.errors import StoreError
from kgstore.progress import Progress, silent
from kgstore.records import LABELS, Answer, ClassSpec, Moves, Publication, RuleRecord
from kgstore.rules.box_index import CROWDED
from kgstore.rules.cypher import Parameters
from kgstore.rules.rule import Kind, Rule
from kgstore.scenes import Counts, Scenes
from kgstore.stores import queries, steps
from kgstore.stores.counting import Counter, is_slow
from kgstore.stores.crowded import count_crowded, needs_box_index
from kgstore.stores.database import Database, Run, table_of

T = TypeVar("T")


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
        self._answers: tuple[object, list[Answer]] = None, []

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
        known_json = steps.as_json(None if known is None else sorted(set(known)))
        state, is_simulation = self._state(), known is not None
        if not len(scenes.images) and known_json == state.known and version is None:
            return
        if known is None:
            stored = self.database.read(queries.NAMES, loads=state.loads) if state.loads else []
            known = [*pc.unique(scenes.objects["name"]).drop_null().to_pylist(), *(name for (name,) in stored)]
        classes, version = set(known), version or uuid.uuid4().hex

        def commit(run: Run) -> None:
            steps.take_turn(run)
            run(queries.SET_VERSION, version=version, known=known_json)
            if no_longer_known := [name for (name,) in run(queries.IDLE_CLASSES) if name not in classes]:
                run(queries.DELETE_CLASSES, names=no_longer_known)
            steps.add_classes(run, classes)
            stale = [
                each for each in steps.read_class_specs(run) if each.arity == 1 and each.simulated != is_simulation
            ]
            steps.put_class_specs(run, [replace(spec, simulated=is_simulation) for spec in stale])
            if moves:
                steps.follow_moves(run, moves)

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
        lanes = database.parallel_queries if is_slow(rule) else 1

        def count(state: _State) -> int:
            parameters = Parameters(loads=state.loads, parts=lanes, crowded=CROWDED)
            matcher = partial(Counter, database.workspace, parameters.bind, database.edge, is_simulated, withheld)
            images, total = [queries.VISIBLE] * state.untidy, 0
            if needs_box_index(rule) and self._most_objects(state) > CROWDED:
                crowded = matcher([*images, queries.IS_CROWDED])
                total = count_crowded(rule, crowded, lambda query: database.read(query, **parameters))
                images.append(queries.IS_SPARSE)
            query = matcher(images + [queries.IN_PART] * (lanes > 1)).count(rule)
            with ThreadPoolExecutor(lanes) as pool:
                parts = pool.map(lambda lane: database.read(query, part=lane, **parameters), range(lanes))
                return total + sum(int(rows[0][0] or 0) for rows in parts)

        return self._steadily(count)

    def class_specs(self) -> list[ClassSpec]:
        return sorted(steps.read_class_specs(self.database.read), key=lambda spec: (spec.order, spec.name))

    def put_class_specs(self, specs: Sequence[ClassSpec]) -> None:
        self._write(lambda run: steps.put_class_specs(run, specs))

    def forget(self, name: str) -> None:
        self.revise(forget=[name])

    def answers(self) -> list[Answer]:
        """Only a withdrawal or an ingest changes a stored answer. Until then, only the newer ones are read."""
        state = self.version(), self.database.read(queries.WITHDRAWN_COUNT)[0][0]
        read_in, answers = self._answers
        answers = answers if read_in == state else []
        answers = answers + steps.read_answers(self.database.read, answers[-1].number if answers else 0)
        self._answers = state, answers
        return list(answers)

    def add_answer(self, answer: Answer, rule: RuleRecord | None = None) -> Answer:
        key = uuid.uuid4().hex  # lets a second try see that the first was committed

        def work(run: Run) -> int:
            if committed := run(queries.ANSWER_NUMBER, key=key):
                return int(committed[0][0])
            if not answer.withdrawn:
                run(queries.SUPERSEDE, **steps.fields_of(answer))
            return steps.append_answers(
                run, self.database.workspace, [answer], [key], {answer.number: rule} if rule else {}
            )

        return replace(answer, number=self._write(work))

    def revise(
        self,
        *,
        withdraw: Collection[int] = (),
        forget: Collection[str] = (),
        specs: Sequence[ClassSpec] = (),
        add: Sequence[Answer] = (),
        rules: Mapping[int, RuleRecord] | None = None,
    ) -> None:
        keys = [uuid.uuid4().hex for _ in add]
        latest = {steps.question_and_respondent(answer): at for at, answer in enumerate(add) if not answer.withdrawn}
        add = [replace(a, withdrawn=latest.get(steps.question_and_respondent(a)) != at) for at, a in enumerate(add)]

        def work(run: Run) -> None:
            if keys and run(queries.ANSWER_NUMBER, key=keys[0]):
                return
            superseded = (
                a.number
                for a in (steps.read_answers(run) if latest else ())
                if steps.question_and_respondent(a) in latest
            )
            if numbers := sorted({*withdraw, *superseded}):
                for name in {name for (name,) in run(queries.WITHDRAW_MANY, numbers=numbers)}:
                    run(queries.RETIRE_RULES, name=name)
            for name in forget:
                steps.unpublish(run, name)
                for query in (
                    queries.WITHDRAW_ALL,
                    queries.RETIRE_RULES,
                    queries.DELETE_RULES,
                    queries.FORGET_CLASS_SPEC,
                ):
                    run(query, name=name)
            steps.put_class_specs(run, specs)
            if add:
                steps.append_answers(run, self.database.workspace, add, keys, rules or {})

        if withdraw or forget or specs or add:
            self._write(work)

    def withdraw(self, number: int) -> None:
        def work(run: Run) -> None:
            if not (found := run(queries.WITHDRAW, number=number)):
                raise StoreError(f"there is no answer number {number}")
            run(queries.RETIRE_RULES, name=found[0][0])

        self._write(work)

    def rules(self) -> list[RuleRecord]:
        return [steps.rule_record(row) for row in self.database.read(queries.RULES)]

    def asked_rules(self) -> dict[int, RuleRecord]:
        return {number: steps.rule_record(row) for number, *row in self.database.read(queries.ASKED_RULES)}

    def publish(self, outcome: Publication) -> None:
        name, labels = outcome.name, outcome.labels
        arity = None if not len(labels) else 1 if labels["other_id"].null_count else 2

        def work(run: Run) -> None:
            steps.add_classes(run, [name, *(other for other, _ in outcome.resembles)])
            steps.unpublish(run, name)
            run(queries.SET_FINGERPRINT, name=name, fingerprint=outcome.fingerprint, arity=arity)
            for rank, record in enumerate(outcome.rules):
                steps.put_rule(run, self.database.workspace, record, rank)
            run(queries.RETIRE_RULES, name=name)
            run(queries.DELETE_RULES, name=name)
            for rank, (other, similarity) in enumerate(outcome.resembles):
                run(queries.ADD_RESEMBLES, name=name, other=other, similarity=float(similarity), rank=rank)
            if arity and self.database.label(run, name, labels) != len(labels):
                raise StoreError(f"some labels of {name!r} are for objects that are not in the store")

        self._write(work)

    def outcome(self, name: str) -> Publication | None:
        """Its labels are sorted by id."""

        def work(run: Run) -> Publication | None:
            for fingerprint, arity in run(queries.FINGERPRINT, name=name):
                labels = table_of(run(queries.LABELS[arity], name=name) if arity else [], LABELS)
                return Publication(
                    name,
                    fingerprint,
                    tuple(map(steps.rule_record, run(queries.RANKED_RULES, name=name))),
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
        self.database.write(lambda run: (run(queries.LOCK), run(queries.MARK_MOVED)))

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
            steps.take_turn(run)
            return work(run)

        return self.database.write(in_turn)
