"""A workspace's lessons: sessions about them, and labels that follow their answers."""

import math
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

from filelock import FileLock, Timeout
from safetensors import SafetensorError

from kgstore.errors import InputError, StoreError, did_you_mean
from kgstore.progress import Progress, silent
from kgstore.records import Answer, Lesson, Outcome
from lacq.core.conflicts import Contest, Entrant, claims_of
from lacq.core.estimates import LabelEstimate, estimate_labels
from lacq.core.labels import Labels
from lacq.core.query import Verdict
from lacq.questions import Kinds
from lacq.session.answer_log import in_force, verdicts_of
from lacq.session.budget import Budget
from lacq.session.exclusive_answers import displaced_by_examples, with_implied
from lacq.session.session import Respondent, Session
from lacq.training.executor import Executor, InProcess
from lacq.training.fitting import relabel
from lacq.training.group import Basis, Cohort
from lacq.training.plan import Step, Syllabus
from lacq.training.results import Lineage, Result, all_results, contest_of
from lacq.training.scope import View
from lacq.workspace.workspace import Workspace, digest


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

    @contextmanager
    def trying(self, lessons: Sequence[Lesson]) -> Iterator[None]:
        """Enrol lessons for a run. If it fails before any answer, the workspace has the lessons that it had."""
        store, before = self.workspace.store, {lesson.name: lesson for lesson in self.lessons()}
        others, withdrawn = displaced_by_examples(lessons, list(before.values()), store.answers())
        lessons = [*others, *lessons]
        changed = {lesson.name for lesson in lessons if lesson != before.get(lesson.name)}
        heard = len(store.answers())
        self.enrol(lessons)
        store.revise(withdraw=[answer.number for answer in withdrawn])
        try:
            yield
        except Exception:
            with suppress(StoreError, OSError):  # the first failure is the one to report
                if changed and not any(answer.target in changed for answer in store.answers()[heard:]):
                    store.revise(lessons=[before[name] for name in sorted(changed & before.keys())], add=withdrawn)
                    for name in sorted(changed - before.keys()):
                        self.forget(name)
            raise

    def forget(self, name: str) -> None:
        with self._results_lock():  # or a run in progress could publish it again
            self.workspace.store.forget(name)

    def view(self, order: int | None = None) -> View:
        """What the lessons of one order see, or by default a lesson yet to come. No lesson sees its own name."""
        taught = [lesson for lesson in self.lessons() if order is None or lesson.order <= order]
        own, is_simulated = [each for each in taught if each.order == order], self.workspace.store.known() is not None
        return replace(View.of(own, taught, known=self.workspace.known(), simulated=is_simulated), arity=1)

    def cohorts_of(self, names: Sequence[str]) -> dict[str, Cohort]:
        """The labels that they build on are brought up to date first."""
        lessons, syllabus = self.lessons(names), Syllabus(self.workspace)
        bases = {lesson.name: syllabus.step_of[lesson.name].basis for lesson in lessons}
        current = {step.basis for step in syllabus.steps()}
        self._cohorts = {basis: cohort for basis, cohort in self._cohorts.items() if basis in current}
        new = set(bases.values()).difference(self._cohorts)
        if any(basis.earlier for basis in new):
            self._settle(syllabus, before=max(lesson.order for lesson in lessons))
        self._cohorts |= {basis: self._cohort(basis) for basis in new}
        return {name: self._cohorts[basis] for name, basis in bases.items()}

    def session(self, names: Sequence[str], respondent: Respondent, kinds: Kinds, budget: Budget) -> Session:
        cohorts = self.cohorts_of(names)

        def is_sure(name: str, answers: Sequence[Answer]) -> bool:
            return self.live_estimate(cohorts[name], name, answers).is_sure

        strategies = {name: cohort.strategy for name, cohort in cohorts.items()}
        return Session(strategies, self.workspace.store, respondent, kinds, budget, self.lessons(), is_sure)

    def verdicts(self, cohort: Cohort) -> tuple[Verdict, ...]:
        names = set(cohort.names)
        return verdicts_of(answer for answer in in_force(self.workspace.store.answers()) if answer.target in names)

    def results(self, names: Sequence[str] = ()) -> dict[str, Result]:
        """Each class's result, after retraining and publishing whatever the answers or the data have outdated."""
        lessons = self.lessons(names)
        results = self._settle(Syllabus(self.workspace))
        return {lesson.name: results[lesson.name] for lesson in lessons}

    def estimates(self) -> dict[str, LabelEstimate]:
        """Like `results`, but a class that was only prepared, and those after it, are not trained for this.

        There are none while another process is training.
        """
        try:
            self._results_lock().acquire(blocking=False).lock.release()
        except Timeout:
            return {}
        store = self.workspace.store
        begun = {*store.fingerprints(), *(answer.target for answer in store.answers())}
        waiting = (lesson.order for lesson in self.lessons() if lesson.name not in begun)
        results = self._settle(Syllabus(self.workspace), before=min(waiting, default=math.inf))
        return {name: result.estimate(name) for name, result in results.items()}

    def live_estimate(self, cohort: Cohort, name: str, answers: Sequence[Answer]) -> LabelEstimate:
        """Of the labels that training would give by these answers. Other cohorts compete as last published."""
        lessons, published = self.lessons(), self.workspace.store.fingerprints()
        heard = (answer for answer in with_implied(answers, lessons) if answer.target in cohort.names)
        preview = cohort.strategy.preview(name, verdicts_of(heard))
        claims = {
            Entrant.of(lesson, ""): claims_of(preview.labels) for lesson in cohort.basis.lessons if lesson.name == name
        }
        for lesson in lessons:
            if lesson.name in published and lesson.name not in cohort.names:
                result = Result(self.workspace.path / "results" / published[lesson.name].rpartition("-")[0])
                with suppress(FileNotFoundError, SafetensorError):  # it is being trained again
                    claims[Entrant.of(lesson, result.folder.name)] = result.claims(lesson.name)
        return estimate_labels(Contest(claims).settle(name, preview.labels), preview.deviation, preview.scale)

    def labels(self, name: str) -> Labels:
        return self.results([name])[name].labels(name)

    def _results_lock(self) -> FileLock:
        return FileLock(self.workspace.path / "results.lock")

    def _cohort(self, basis: Basis) -> Cohort:
        """One that no caller has asked for is not kept, since each holds a model of the whole pool."""
        return self._cohorts.get(basis) or Cohort(basis, self.workspace, self._executor, self._progress)

    def _settle(self, syllabus: Syllabus, before: float = math.inf) -> dict[str, Result]:
        """Train what is outdated below an order. Every lesson with a fit that is up to date gets a result."""
        with self._results_lock():
            fitted = set()
            for step in syllabus.steps():
                result = Result.kept(self.workspace, step.fingerprint)
                if step.order < before and not (result.is_complete and result.lineage()):
                    self._complete(step, result)
                if result.is_complete:
                    fitted.add(step)
            results = self._contested(syllabus, fitted)
            if self._publish(results):
                self._tidy(fitted, waiting=set(syllabus.steps()) - fitted)
        return results

    def _complete(self, step: Step, result: Result) -> None:
        """Where data was only added, and no example with it, the classifier that is stored labels the pool again."""
        cohort = self._cohort(step.basis)
        lineage = Lineage(step.lineage, tuple(len(target.examples) for target in cohort.targets))
        if stored := next((old for old in all_results(self.workspace) if old.is_of(lineage)), None):
            relabel(cohort, step.verdicts, stored, result)
        else:
            self._executor.train(cohort, step.verdicts, result)
        result.record(lineage)

    def _contested(self, syllabus: Syllabus, fitted: set[Step]) -> dict[str, Result]:
        steps = {name: step for name, step in syllabus.step_of.items() if step in fitted}
        contests = {
            secret: contest_of(self.workspace, (e for s in syllabus.field(secret) if s in fitted for e in s.entrants))
            for secret in {step.secret for step in steps.values()}
        }
        return {name: Result.kept(self.workspace, s.fingerprint, contests[s.secret]) for name, s in steps.items()}

    def _publish(self, results: Mapping[str, Result]) -> bool:
        """Store the labels that differ from the stored ones, and say whether any did."""
        store, outdated = self.workspace.store, []
        published = store.fingerprints()
        for name, result in results.items():
            assert result.contest
            won = result.contest.won(name)
            fingerprint = f"{result.folder.name}-{digest([won.objects.tobytes(), won.probabilities.tobytes()])}"
            if published.get(name) != fingerprint:
                outdated.append((name, fingerprint, won))
        findings = {result: result.findings() for result in {results[name] for name, *_ in outdated}}
        for done, (name, fingerprint, won) in enumerate(outdated, start=1):
            found, table = findings[results[name]][name], won.table(self.workspace.snapshot().nameless)
            store.publish(Outcome(name, fingerprint, found.rules, table, found.resembles))
            self._progress("Storing labels", done, len(outdated))
        return bool(outdated)

    def _tidy(self, fitted: set[Step], waiting: set[Step]) -> None:
        """An outdated result stays for as long as a step that is waiting may take its classifier."""
        kept = {Result.kept(self.workspace, step.fingerprint) for step in fitted}
        wanted = {step.lineage for step in waiting}
        for result in set(all_results(self.workspace)) - kept:
            if not (lineage := result.lineage()) or lineage.digest not in wanted:
                shutil.rmtree(result.folder)
