"""A workspace's classes: sessions about them, and labels that follow their answers."""

import math
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

from filelock import FileLock, Timeout
from safetensors import SafetensorError

from kgstore.errors import InputError, StoreError, did_you_mean
from kgstore.progress import Progress, silent
from kgstore.records import Answer, ClassSpec, Publication
from lacq.core.conflicts import Competitor, ConflictResolver, claims_of
from lacq.core.estimates import LabelEstimate, estimate_labels
from lacq.core.labels import Labels
from lacq.core.query import AggregatedAnswer, Kinds
from lacq.session.answer_log import aggregate_answers, in_force
from lacq.session.budget import Budget
from lacq.session.exclusive_answers import displaced_by_examples, with_implied
from lacq.session.session import Respondent, Session
from lacq.training.executor import Executor, InProcess
from lacq.training.fitting import relabel
from lacq.training.group import GroupInputs, TrainingGroup
from lacq.training.plan import FitPlan, Step
from lacq.training.results import Result, ReuseKey, all_results, resolver_of
from lacq.training.scope import Scope
from lacq.workspace.workspace import Workspace, digest


class Trainer:
    """Keeps what it has computed for as long as the classes and the data stay the same."""

    def __init__(self, workspace: Workspace, *, executor: Executor | None = None, progress: Progress = silent) -> None:
        self.workspace = workspace
        self._executor = executor or InProcess()
        self._progress = progress
        self._groups: dict[GroupInputs, TrainingGroup] = {}

    def class_specs(self, names: Iterable[str] = ()) -> list[ClassSpec]:
        """The classes with these names, or all of them."""
        by_name = {spec.name: spec for spec in self.workspace.store.class_specs()}
        for name in names:
            if name not in by_name:
                hint = did_you_mean(name, by_name) or "; `lacq learn-class` teaches one"
                raise InputError(f"no class called {name!r} has been learned{hint}")
        return [by_name[name] for name in dict.fromkeys(names)] or list(by_name.values())

    def register(self, specs: Sequence[ClassSpec]) -> None:
        """Store classes. A run that cannot start stores none, for that would fix their examples and order."""
        if not set(specs) <= set(self.class_specs()):
            self._executor.check()
        self.workspace.store.put_class_specs(specs)

    @contextmanager
    def trying(self, specs: Sequence[ClassSpec]) -> Iterator[None]:
        """Register classes for a run. If it fails before any answer, the workspace has the classes that it had."""
        store, before = self.workspace.store, {spec.name: spec for spec in self.class_specs()}
        others, withdrawn = displaced_by_examples(specs, list(before.values()), store.answers())
        specs = [*others, *specs]
        changed = {spec.name for spec in specs if spec != before.get(spec.name)}
        heard = len(store.answers())
        self.register(specs)
        store.revise(withdraw=[answer.number for answer in withdrawn])
        try:
            yield
        except Exception:
            with suppress(StoreError, OSError):  # the first failure is the one to report
                if changed and not any(answer.target in changed for answer in store.answers()[heard:]):
                    store.revise(specs=[before[name] for name in sorted(changed & before.keys())], add=withdrawn)
                    for name in sorted(changed - before.keys()):
                        self.forget(name)
            raise

    def forget(self, name: str) -> None:
        with self._results_lock():  # or a run in progress could publish it again
            self.workspace.store.forget(name)

    def scope(self, order: int | None = None) -> Scope:
        """What the classes of one order see, or by default a class yet to come. No class sees its own name."""
        taught = [spec for spec in self.class_specs() if order is None or spec.order <= order]
        own, is_simulated = [each for each in taught if each.order == order], self.workspace.store.known() is not None
        return replace(Scope.of(own, taught, known=self.workspace.known(), simulated=is_simulated), arity=1)

    def groups_of(self, names: Sequence[str]) -> dict[str, TrainingGroup]:
        """The labels that they build on are brought up to date first."""
        specs, plan = self.class_specs(names), FitPlan(self.workspace)
        bases = {spec.name: plan.step_of[spec.name].inputs for spec in specs}
        current = {step.inputs for step in plan.steps()}
        self._groups = {inputs: group for inputs, group in self._groups.items() if inputs in current}
        new = set(bases.values()).difference(self._groups)
        if any(inputs.earlier for inputs in new):
            self._settle(plan, before=max(spec.order for spec in specs))
        self._groups |= {inputs: self._group(inputs) for inputs in new}
        return {name: self._groups[inputs] for name, inputs in bases.items()}

    def session(self, names: Sequence[str], respondent: Respondent, kinds: Kinds, budget: Budget) -> Session:
        groups = self.groups_of(names)

        def is_sure(name: str, answers: Sequence[Answer]) -> bool:
            return self.live_estimate(groups[name], name, answers).is_sure

        strategies = {name: group.strategy for name, group in groups.items()}
        return Session(strategies, self.workspace.store, respondent, kinds, budget, self.class_specs(), is_sure)

    def aggregates(self, group: TrainingGroup) -> tuple[AggregatedAnswer, ...]:
        names = set(group.names)
        return aggregate_answers(
            answer for answer in in_force(self.workspace.store.answers()) if answer.target in names
        )

    def results(self, names: Sequence[str] = ()) -> dict[str, Result]:
        """Each class's result, after retraining and publishing whatever the answers or the data have outdated."""
        specs = self.class_specs(names)
        results = self._settle(FitPlan(self.workspace))
        return {spec.name: results[spec.name] for spec in specs}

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
        waiting = (spec.order for spec in self.class_specs() if spec.name not in begun)
        results = self._settle(FitPlan(self.workspace), before=min(waiting, default=math.inf))
        return {name: result.estimate(name) for name, result in results.items()}

    def live_estimate(self, group: TrainingGroup, name: str, answers: Sequence[Answer]) -> LabelEstimate:
        """Of the labels that training would give by these answers. Other groups compete as last published."""
        specs, published = self.class_specs(), self.workspace.store.fingerprints()
        heard = (answer for answer in with_implied(answers, specs) if answer.target in group.names)
        preview = group.strategy.preview(name, aggregate_answers(heard))
        claims = {
            Competitor.of(spec, ""): claims_of(preview.labels) for spec in group.inputs.specs if spec.name == name
        }
        for spec in specs:
            if spec.name in published and spec.name not in group.names:
                result = Result(self.workspace.path / "results" / published[spec.name].rpartition("-")[0])
                with suppress(FileNotFoundError, SafetensorError):  # it is being trained again
                    claims[Competitor.of(spec, result.folder.name)] = result.claims(spec.name)
        return estimate_labels(ConflictResolver(claims).settle(name, preview.labels), preview.deviation, preview.scale)

    def labels(self, name: str) -> Labels:
        return self.results([name])[name].labels(name)

    def _results_lock(self) -> FileLock:
        return FileLock(self.workspace.path / "results.lock")

    def _group(self, inputs: GroupInputs) -> TrainingGroup:
        """One that no caller has asked for is not kept, since each holds a model of the whole pool."""
        return self._groups.get(inputs) or TrainingGroup(inputs, self.workspace, self._executor, self._progress)

    def _settle(self, plan: FitPlan, before: float = math.inf) -> dict[str, Result]:
        """Train what is outdated below an order. Every class with a fit that is up to date gets a result."""
        with self._results_lock():
            fitted = set()
            for step in plan.steps():
                result = Result.kept(self.workspace, step.fingerprint)
                if step.order < before and not (result.is_complete and result.reuse_key()):
                    self._complete(step, result)
                if result.is_complete:
                    fitted.add(step)
            results = self._contested(plan, fitted)
            if self._publish(results):
                self._tidy(fitted, waiting=set(plan.steps()) - fitted)
        return results

    def _complete(self, step: Step, result: Result) -> None:
        """Where data was only added, and no example with it, the classifier that is stored labels the pool again."""
        group = self._group(step.inputs)
        reuse_key = ReuseKey(step.reuse_key, tuple(len(target.examples) for target in group.targets))
        if stored := next((old for old in all_results(self.workspace) if old.is_of(reuse_key)), None):
            relabel(group, step.aggregates, stored, result)
        else:
            self._executor.train(group, step.aggregates, result)
        result.record(reuse_key)

    def _contested(self, plan: FitPlan, fitted: set[Step]) -> dict[str, Result]:
        steps = {name: step for name, step in plan.step_of.items() if step in fitted}
        resolvers = {
            secret: resolver_of(self.workspace, (e for s in plan.field(secret) if s in fitted for e in s.competitors))
            for secret in {step.secret for step in steps.values()}
        }
        return {name: Result.kept(self.workspace, s.fingerprint, resolvers[s.secret]) for name, s in steps.items()}

    def _publish(self, results: Mapping[str, Result]) -> bool:
        """Store the labels that differ from the stored ones, and say whether any did."""
        store, outdated = self.workspace.store, []
        published = store.fingerprints()
        for name, result in results.items():
            assert result.resolver
            won = result.resolver.won(name)
            fingerprint = f"{result.folder.name}-{digest([won.objects.tobytes(), won.probabilities.tobytes()])}"
            if published.get(name) != fingerprint:
                outdated.append((name, fingerprint, won))
        findings = {result: result.findings() for result in {results[name] for name, *_ in outdated}}
        for done, (name, fingerprint, won) in enumerate(outdated, start=1):
            found, table = findings[results[name]][name], won.table(self.workspace.snapshot().nameless)
            store.publish(Publication(name, fingerprint, found.rules, table, found.resembles))
            self._progress("Storing labels", done, len(outdated))
        return bool(outdated)

    def _tidy(self, fitted: set[Step], waiting: set[Step]) -> None:
        """An outdated result stays for as long as a step that is waiting may take its classifier."""
        kept = {Result.kept(self.workspace, step.fingerprint) for step in fitted}
        wanted = {step.reuse_key for step in waiting}
        for result in set(all_results(self.workspace)) - kept:
            if not (reuse_key := result.reuse_key()) or reuse_key.digest not in wanted:
                shutil.rmtree(result.folder)
