"""A workspace's scenes, classes, answers and labels in any database that speaks Cypher."""

import uuid
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeVar

import msgspec
import pyarrow.compute as pc

from kgstore.errors import StoreError
from kgstore.progress import Progress, silent
from kgstore.records import LABELS, Answer, ClassSpec, LookMembers, Moves, Publication, RuleRecord
from kgstore.rules.box_index import CROWDED
from kgstore.rules.cypher import Parameters
from kgstore.rules.rule import Kind, Rule
from kgstore.scenes import Counts, Scenes
from kgstore.stores import queries, steps
from kgstore.stores.counting import CountingMatcher, is_slow
from kgstore.stores.crowded import count_crowded, needs_box_index
from kgstore.stores.database import Database, Run, table_of

T = TypeVar("T")


class _State(NamedTuple):
    version: str = "empty"
    known: str = "null"  # JSON
    loads: int = 0
    untidy: bool = False  # some stored images are not visible: they are being loaded, or have been replaced


class Store:
    """One workspace's graph. Each write is one commit, and each failure is a `StoreError`."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self.look_members: Callable[[str], LookMembers] | None = None  # set by whoever has the features
        self._largest: dict[_State, int] = {}
        self._answers: tuple[object, list[Answer]] = None, []

    def version(self) -> str:
        """A token that changes whenever the scenes or the known names do."""
        return self._state().version

    def counts(self) -> Counts:
        (row,) = self._read_consistently(lambda state: self.database.read(queries.COUNTS, loads=state.loads))
        return Counts(*(int(number or 0) for number in row))

    def known(self) -> tuple[str, ...] | None:
        """The known names where the others are withheld, or None where every name is known."""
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
        """Store whole, checked images, each in place of any stored image with its id, and set the known names.

        The same commit sets the version to `version` (a copy keeps its original's) or else to a new token, marks
        every class as simulated exactly if names are withheld, and applies `moves` to examples and answers.
        """
        known_json = steps.as_json(None if known is None else sorted(set(known)))
        state, is_simulation = self._state(), known is not None
        if not len(scenes.images) and known_json == state.known and version is None:
            return
        if known is None:
            stored = self.database.read(queries.NAMES, loads=state.loads) if state.loads else []
            known = [*pc.unique(scenes.objects["name"]).drop_null().to_pylist(), *(name for (name,) in stored)]
        classes, version = set(known), version or uuid.uuid4().hex

        def commit(run: Run) -> None:
            steps.lock_workspace(run)
            run(queries.SET_VERSION, version=version, known=known_json)
            if no_longer_known := [name for (name,) in run(queries.IDLE_CLASSES) if name not in classes]:
                run(queries.DELETE_CLASSES, names=no_longer_known)
            steps.add_classes(run, classes)
            specs = (spec for spec in steps.read_class_specs(run) if spec.arity == 1)
            stale = [replace(spec, simulated=is_simulation) for spec in specs if spec.simulated != is_simulation]
            steps.put_class_specs(run, stale)
            if moves:
                steps.follow_moves(run, moves)

        if len(scenes.images):
            self.database.load(scenes, commit, progress)
        else:
            self.database.write(commit)

    def scenes(self) -> Scenes:
        return self._read_consistently(lambda state: self.database.scenes(state.loads))

    def coverage(self, rule: Rule) -> int:
        """How many distinct objects, or pairs, satisfy the body, as counted by Cypher.

        A class atom holds for objects with that name or that published label. For a simulated class, only its
        labels match. Relations work in the same way.
        """
        self.update_looks([rule])
        published = [row for row in self.database.read(queries.PUBLISHED) if row[2]]
        is_simulated = {(Kind.CLASS if arity == 1 else Kind.RELATION, name): on for name, _, arity, on in published}
        withheld = [predicate for predicate in is_simulated if is_simulated[predicate]]
        database = self.database
        n_parts = database.parallel_queries if is_slow(rule) else 1

        def count(state: _State) -> int:
            parameters = Parameters(loads=state.loads, parts=n_parts, crowded=CROWDED)
            matcher = partial(
                CountingMatcher,
                database.workspace,
                parameters.bind,
                database.edge,
                is_simulated,
                withheld,
                link=database.link,
            )
            images, total = [queries.VISIBLE] * state.untidy, 0
            if needs_box_index(rule) and self._most_objects(state) > CROWDED:
                crowded = matcher([*images, queries.IS_CROWDED])
                total = count_crowded(rule, crowded, lambda query: database.read(query, **parameters))
                images.append(queries.IS_SPARSE)
            query = matcher(images + [queries.IN_PART] * (n_parts > 1)).count(rule)
            with ThreadPoolExecutor(n_parts) as pool:
                parts = pool.map(lambda part: database.read(query, part=part, **parameters), range(n_parts))
                return total + sum(int(rows[0][0] or 0) for rows in parts)

        return self._read_consistently(count)

    def update_looks(self, rules: Iterable[Rule]) -> None:
        """Store the looks that these rules mention, unless they are stored as `look_members` gives them now."""

        def put(name: str, members: LookMembers, run: Run) -> None:
            run(queries.PUT_LOOK, name=name, version=members.version)
            run(queries.CLEAR_LOOK, name=name)
            if len(members.ids):
                self.database.add_look(run, name, members.ids)

        for name in sorted({name for rule in rules for name in rule.names(Kind.LOOK)}):
            members = self.look_members and self.look_members(name)
            if members and self.database.read(queries.LOOK_VERSION, name=name) != [[members.version]]:
                self._write(partial(put, name, members))

    def class_specs(self) -> list[ClassSpec]:
        return sorted(steps.read_class_specs(self.database.read), key=lambda spec: (spec.order, spec.name))

    def put_class_specs(self, specs: Sequence[ClassSpec]) -> None:
        """Add or replace classes by name. One that stops being simulated loses its synthetic answers."""
        self._write(lambda run: steps.put_class_specs(run, specs))

    def forget(self, name: str) -> None:
        """Remove a class and its labels, and withdraw its answers."""
        self.revise(forget=[name])

    def answers(self) -> list[Answer]:
        """Every answer, withdrawn or not, oldest first. Until a withdrawal or an ingest, only new ones are read."""
        state = self.version(), self.database.read(queries.WITHDRAWN_COUNT)[0][0]
        read_in, answers = self._answers
        answers = answers if read_in == state else []
        answers = answers + steps.read_answers(self.database.read, answers[-1].number if answers else 0)
        self._answers = state, answers
        return list(answers)

    def add_answer(self, answer: Answer, rule: RuleRecord | None = None) -> Answer:
        """Commit an answer in place of its respondent's earlier ones to that question. Returns it with its number."""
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
        """`withdraw`, `forget`, `put_class_specs` and `add_answer`, in this order, for any number, in one commit.

        `rules` holds the rule that an answer is about, by the number that the answer comes with.
        """
        keys = [uuid.uuid4().hex for _ in add]
        latest = {steps.question_and_respondent(answer): at for at, answer in enumerate(add) if not answer.withdrawn}
        add = [replace(a, withdrawn=latest.get(steps.question_and_respondent(a)) != at) for at, a in enumerate(add)]

        def work(run: Run) -> None:
            if keys and run(queries.ANSWER_NUMBER, key=keys[0]):
                return
            stored = steps.read_answers(run) if latest else ()
            superseded = (a.number for a in stored if steps.question_and_respondent(a) in latest)
            if numbers := sorted({*withdraw, *superseded}):
                for name in {name for (name,) in run(queries.WITHDRAW_MANY, numbers=numbers)}:
                    run(queries.RETIRE_RULES, name=name)
            for name in forget:
                steps.forget(run, name)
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
        """The published rules, and those of answers in force."""
        return [steps.rule_record(row) for row in self.database.read(queries.RULES)]

    def set_coverage(self, rule: Rule, coverage: int) -> None:
        """Replace the count that is stored with a rule."""
        self._write(lambda run: run(queries.SET_COVERAGE, text=str(rule), coverage=coverage))

    def asked_rules(self) -> dict[int, RuleRecord]:
        """The rule that each answer is about, by the answer's number."""
        return {number: steps.rule_record(row) for number, *row in self.database.read(queries.ASKED_RULES)}

    def publish(self, publication: Publication) -> None:
        """Replace a class's rules, labels and similar classes."""
        self.update_looks(record.rule for record in publication.rules)
        name, labels = publication.name, publication.labels
        arity = None if not len(labels) else 1 if labels["other_id"].null_count else 2

        def work(run: Run) -> None:
            steps.add_classes(run, [name, *(other for other, _ in publication.resembles)])
            steps.unpublish(run, name)
            run(queries.SET_FINGERPRINT, name=name, fingerprint=publication.fingerprint, arity=arity)
            for rank, record in enumerate(publication.rules):
                steps.put_rule(run, self.database.workspace, record, rank)
            run(queries.RETIRE_RULES, name=name)
            run(queries.DELETE_RULES, name=name)
            for rank, (other, similarity) in enumerate(publication.resembles):
                run(queries.ADD_RESEMBLES, name=name, other=other, similarity=float(similarity), rank=rank)
            if arity and self.database.label(run, name, labels) != len(labels):
                raise StoreError(f"some labels of {name!r} are for objects that are not in the store")

        self._write(work)

    def publication(self, name: str) -> Publication | None:
        """What was last published for a class, with its labels sorted by id."""
        read = self.database.read
        while published := read(queries.FINGERPRINT, name=name):
            ((fingerprint, arity),) = published
            labels = table_of(read(queries.LABELS[arity], name=name) if arity else [], LABELS)
            rules = tuple(map(steps.rule_record, read(queries.RANKED_RULES, name=name)))
            resembles = tuple((other, similarity) for other, similarity in read(queries.RESEMBLES, name=name))
            if read(queries.FINGERPRINT, name=name) == published:  # or another was published between the queries
                labels = labels.sort_by([("id", "ascending"), ("other_id", "ascending")])
                return Publication(name, fingerprint, rules, labels, resembles)
        return None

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
        """The largest number of objects in one image."""
        if (most := self._largest.get(state)) is None:
            most = int(self.database.read(queries.MOST_OBJECTS, loads=state.loads)[0][0] or 0)
            self._largest = {state: most}
        return most

    def _read_consistently(self, read: Callable[[_State], T]) -> T:
        """Read again if a load began or ended meanwhile, since Neo4j gives a reader no snapshot."""
        after = self._state()
        while True:
            before, result, after = after, read(after), self._state()
            if before == after:
                return result

    def _write(self, work: Callable[[Run], T]) -> T:
        def locked(run: Run) -> T:
            steps.lock_workspace(run)
            return work(run)

        return self.database.write(locked)
