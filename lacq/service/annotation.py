"""One workspace, shared by everyone who answers at the same time."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from threading import Lock, RLock

from kgstore.records import Answer, ClassSpec
from lacq.core.estimates import LabelEstimate
from lacq.core.items import Appearance
from lacq.core.labels import Labels
from lacq.core.query import Kinds
from lacq.service.image_source import ImageSource
from lacq.service.lease import Lease, LeasedAnswerLog
from lacq.service.listings import Listings
from lacq.service.people import People
from lacq.service.pictures import PictureBuilder
from lacq.service.text_search import TextSearch
from lacq.service.tickets import Tickets
from lacq.session.answer_log import AnswerLog, in_force
from lacq.session.budget import Budget
from lacq.session.session import Session
from lacq.session.steps import Respondent
from lacq.training.executor import Executor
from lacq.training.group import TrainingGroup
from lacq.training.plan import FitPlan
from lacq.training.scope import Scope
from lacq.training.trainer import Trainer
from lacq.workspace.appearance import load_appearance
from lacq.workspace.features import features_version
from lacq.workspace.workspace import Workspace

_SESSIONS = 128  # kept per class; one that is dropped loses only what it had worked out ahead


@dataclass(frozen=True)
class Activity:
    """The slow work that was last reported, for a page that is waiting."""

    stage: str = ""
    done: int = 0
    total: int | None = None


class ClassState:
    """What is kept for asking about one class. Whoever holds `lock` may choose a question."""

    def __init__(self, name: str, group: TrainingGroup, answer_log: AnswerLog, specs: Sequence[ClassSpec]) -> None:
        self.name = name
        self.group = group
        self.specs = specs
        self.lock = Lock()
        self.estimates: dict[int, LabelEstimate] = {}  # by a hash of the answers that each came after
        self.session = lru_cache(maxsize=_SESSIONS)(self._session)
        self._answer_log = answer_log

    def _session(self, respondent: Respondent, kinds: Kinds) -> Session:
        strategies, budget = {self.name: self.group.strategy}, Budget(questions=None)
        return Session(strategies, self._answer_log, respondent, kinds, budget, self.specs)


class AnnotationService:
    """Safe to call from many threads. Each call sees what other processes have done to the workspace meanwhile."""

    def __init__(self, workspace: Workspace, *, executor: Executor | None = None) -> None:
        self.workspace = workspace
        self.executor = executor
        self.lease = Lease(workspace)
        self.answer_log = LeasedAnswerLog(self.lease)
        self.trainer = Trainer(workspace, executor=executor, progress=self.report)
        self.tickets, self.people, self.listings = Tickets(workspace), People(), Listings()
        self.text_search = TextSearch(workspace, self.report)
        self.activity = Activity()
        self.background = ThreadPoolExecutor(2)
        self.training = RLock()  # retraining deletes the files of earlier results, so their readers take it too
        self.registering = Lock()  # two new classes must not take the same place in the order
        self.browsing = Lock()  # each copy for Neo4j Browser clears the one before
        self._recording = Lock()  # a reply that is sent twice must find the first one stored
        self._lock, self._states_lock = RLock(), Lock()
        self._states: dict[str, ClassState] = {}
        self._image_source: ImageSource | None = None
        self._image_source_of = lru_cache(maxsize=1)(lambda *key: ImageSource(workspace, workspace.snapshot().nameless))
        self._picture_builder_of = lru_cache(maxsize=1)(self._build_picture_builder)
        self._appearance_of = lru_cache(maxsize=1)(lambda *versions: load_appearance(workspace))

    def close(self) -> None:
        self.people.release_all()
        self.background.shutdown(cancel_futures=True)
        self.lease.close()

    def report(self, stage: str, done: int, total: int | None) -> None:
        self.activity = Activity() if done == total else Activity(stage, done, total)

    @contextmanager
    def class_state(self, name: str) -> Iterator[ClassState]:
        """For this thread alone, with the answers up to date."""
        with self.lease:
            state = self._state(name)
            with state.lock:
                self.answer_log.refresh()
                yield state

    @contextmanager
    def recording(self, name: str, person: str) -> Iterator[tuple[AnswerLog, list[ClassSpec]]]:
        """The log, for this thread alone to write a person's answers about a class, and every class's spec."""
        self.people.release(name, person)
        with self.lease, self._recording:
            self.trainer.class_specs([name])
            self.answer_log.refresh()
            yield self.answer_log, self.trainer.class_specs()

    def answers(self, name: str) -> list[Answer]:
        """Those in force, whoever gave them."""
        with self.lease:
            self.trainer.class_specs([name])
            return [answer for answer in in_force(self.workspace.store.answers()) if answer.target == name]

    def labels(self, name: str) -> Labels:
        """Retrains if any answer is new. People go on answering meanwhile."""
        with self.lease, self.training:
            return self.trainer.train_and_publish([name])[name].labels()

    def picture_builder(self) -> PictureBuilder:
        """A simulation hides the names of the classes being taught, along with those that it withholds."""
        with self.lease, self._lock:
            scope, version = self.trainer.scope(), self.workspace.snapshot().version
            self._image_source = self._image_source_of(version, self.workspace.manifest.images)
            withheld = tuple(each.name for each in self.trainer.class_specs() if each.arity == 2 and each.simulated)
            known = scope.known if scope.simulated else self.workspace.known()
            return self._picture_builder_of(replace(scope, known=known, hidden=withheld), self._image_source)

    def image_source(self) -> ImageSource:
        """That of the last pictures, so that fetching photographs never takes the store."""
        return self._image_source or self.picture_builder().image_source

    def appearance(self) -> Appearance | None:
        with self.lease:
            return self._appearance_of(self.workspace.snapshot().version, features_version(self.workspace))

    def _state(self, name: str) -> ClassState:
        """It outlasts new answers about earlier classes, or each would hold up everyone at a later one."""
        with self._states_lock:
            self.trainer.class_specs([name])
            specs = self.trainer.class_specs()
            inputs, old = FitPlan(self.workspace).step_of[name].inputs, self._states.get(name)
            if old is None or replace(old.group.inputs, earlier=inputs.earlier) != inputs:
                group = self.trainer.prepare([name])[name]
                _ = group.learned  # while the earlier results are still there
            elif old.specs != specs:
                group = old.group
            else:
                return old
            state = ClassState(name, group, self.answer_log, specs)
            state.lock = old.lock if old else state.lock  # someone may still be using the old one
            self._states = {spec.name: self._states[spec.name] for spec in specs if spec.name in self._states}
            self._states[name] = state
            return state

    def _build_picture_builder(self, scope: Scope, image_source: ImageSource) -> PictureBuilder:
        return PictureBuilder(scope.graph(self.workspace.snapshot()), image_source)
