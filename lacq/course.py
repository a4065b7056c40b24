"""A workspace's lessons: sessions about them, and labels that follow their answers."""

import shutil
from collections import defaultdict
from collections.abc import Iterable, Sequence

from filelock import FileLock

from kgstore.errors import InputError, did_you_mean
from kgstore.progress import Progress, silent
from kgstore.records import Lesson, Outcome
from lacq.budget import Budget
from lacq.cohort import Basis, Cohort
from lacq.executor import Executor, InProcess
from lacq.journal import in_force, verdicts_of
from lacq.labels import Labels
from lacq.questions import Kinds
from lacq.questions.query import Verdict
from lacq.results import Result
from lacq.session import Respondent, Session
from lacq.stored_features import features_version
from lacq.view import View
from lacq.workspace import Workspace, digest


class Course:
    """Keeps what it has computed for as long as the lessons and the data stay the same."""

    def __init__(self, workspace: Workspace, *, executor: Executor | None = None, progress: Progress = silent) -> None:
        self.workspace = workspace
        self._executor = executor or InProcess()
        self._progress = progress
        self._cohorts: dict[Basis, Cohort] = {}

    def lessons(self, names: Iterable[str] = ()) -> list[Lesson]:
        """The lessons with these names, or all of them."""
        by_name = {lesson.name: lesson for lesson in self.workspace.store.lessons()}
        for name in names:
            if name not in by_name:
                hint = did_you_mean(name, by_name) or "; `lacq learn-class` teaches one"
                raise InputError(f"no class called {name!r} has been learned{hint}")
        return [by_name[name] for name in dict.fromkeys(names)] or list(by_name.values())

    def enrol(self, lessons: Sequence[Lesson]) -> None:
        """Store lessons. A run that cannot start stores none, for that would fix their examples and order."""
        if not set(lessons) <= set(self.lessons()):
            self._executor.check()
        self.workspace.store.put_lessons(lessons)

    def view(self, order: int | None = None) -> View:
        """What the lessons of one order see, or by default a lesson yet to come. No lesson sees its own name."""
        taught = [lesson.name for lesson in self.lessons() if order is None or lesson.order <= order]
        return View.hiding(taught, known=self.workspace.known(), simulated=self.workspace.store.known() is not None)

    def cohorts(self) -> list[Cohort]:
        """In the order in which they were first taught."""
        groups: dict[tuple[int, int, str], list[Lesson]] = defaultdict(list)
        for lesson in sorted(self.lessons(), key=lambda lesson: (lesson.order, lesson.name)):
            groups[lesson.order, lesson.seed, lesson.strategy].append(lesson)
        versions = self.workspace.store.version(), features_version(self.workspace)
        bases = [Basis(tuple(lessons), self.view(order), *versions) for (order, *_), lessons in groups.items()]
        self._cohorts = {
            basis: self._cohorts.get(basis) or Cohort(basis, self.workspace, self._executor, self._progress)
            for basis in bases
        }
        return list(self._cohorts.values())

    def cohorts_of(self, names: Sequence[str]) -> dict[str, Cohort]:
        by_name = {name: cohort for cohort in self.cohorts() for name in cohort.names}
        return {lesson.name: by_name[lesson.name] for lesson in self.lessons(names)}

    def session(self, names: Sequence[str], respondent: Respondent, kinds: Kinds, budget: Budget) -> Session:
        strategies = {name: cohort.strategy for name, cohort in self.cohorts_of(names).items()}
        return Session(strategies, self.workspace.store, respondent, kinds, budget)

    def verdicts(self, cohort: Cohort) -> tuple[Verdict, ...]:
        names = set(cohort.names)
        return verdicts_of(answer for answer in in_force(self.workspace.store.answers()) if answer.target in names)

    def results(self, names: Sequence[str] = ()) -> dict[str, Result]:
        """Each class's result, after retraining and publishing any that its answers or the data have outdated."""
        with FileLock(self.workspace.path / "results.lock"):
            cohorts = self.cohorts_of(names)
            settled = {cohort: self._settle(cohort) for cohort in dict.fromkeys(cohorts.values())}
        return {name: settled[cohort] for name, cohort in cohorts.items()}

    def labels(self, name: str) -> Labels:
        return self.results([name])[name].labels(name)

    def _settle(self, cohort: Cohort) -> Result:
        store, verdicts = self.workspace.store, self.verdicts(cohort)
        said = [(v.query.kind, v.query.target, v.query.subject, v.low, v.high, v.voices) for v in verdicts]
        result = Result(self.workspace.path / "results" / digest([cohort.basis, said]))
        is_retrained = not result.is_complete
        if is_retrained:
            self._executor.train(cohort, verdicts, result)
        published = store.fingerprints()
        outdated = [name for name in cohort.names if is_retrained or published.get(name) != result.fingerprint]
        if outdated:
            self._publish(result, outdated)
        return result

    def _publish(self, result: Result, names: Sequence[str]) -> None:
        store, graph, findings = self.workspace.store, self.workspace.snapshot().nameless, result.findings()
        for done, name in enumerate(names, start=1):
            labels = result.labels(name).table(graph)
            store.publish(Outcome(name, result.fingerprint, findings[name].rules, labels, findings[name].resembles))
            self._progress("Storing labels", done, len(names))
        in_use = set(store.fingerprints().values())
        for folder in result.folder.parent.iterdir():
            if folder.name not in in_use:
                shutil.rmtree(folder)
