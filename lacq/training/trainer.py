"""Training a workspace's classes, and publishing their labels to its store."""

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
from lacq.core.query import Kinds
from lacq.session.answer_log import aggregate_answers
from lacq.session.budget import Budget
from lacq.session.exclusive_answers import displaced_by_examples, with_implied
from lacq.session.session import Respondent, Session
from lacq.training.cascade import Cascade
from lacq.training.class_fit import ClassFit
from lacq.training.executor import Executor, InProcess
from lacq.training.fit_folder import FitFolder, ReuseKey
from lacq.training.fitting import relabel
from lacq.training.group import GroupInputs, TrainingGroup
from lacq.training.plan import FitPlan, Step
from lacq.training.scope import Scope
from lacq.workspace.workspace import Workspace, digest


class Trainer:
    """Only `train_and_publish`, `train_started`, `prepare` and `session` train anything or change stored labels."""

    def __init__(self, workspace: Workspace, *, executor: Executor | None = None, progress: Progress = silent) -> None:
        self.workspace = workspace
        self._executor = executor or InProcess()
        self._progress = progress
        self._groups: dict[GroupInputs, TrainingGroup] = {}

    def class_specs(self, names: Iterable[str] = ()) -> list[ClassSpec]:
        """The classes with these names, or all of them."""
        return _named(self.workspace.store.class_specs(), names)

    def scope(self, order: int | None = None) -> Scope:
        """What the classes of one order see, or by default a class yet to come. No class sees its own name."""
        taught = [spec for spec in self.class_specs() if order is None or spec.order <= order]
        own, is_simulated = [each for each in taught if each.order == order], self.workspace.store.known() is not None
        return replace(Scope.of(own, taught, known=self.workspace.known(), simulated=is_simulated), arity=1)

    @contextmanager
    def trying(self, specs: Sequence[ClassSpec]) -> Iterator[None]:
        """Store classes for a run. If it fails before any answer, the workspace has the classes that it had."""
        store, before = self.workspace.store, {spec.name: spec for spec in self.class_specs()}
        answers = store.answers()
        others, withdrawn = displaced_by_examples(specs, list(before.values()), answers)
        changed = {spec.name: spec for spec in (*others, *specs) if spec != before.get(spec.name)}
        if changed:
            self._executor.check()
        store.revise(specs=list(changed.values()), withdraw=[answer.number for answer in withdrawn])
        try:
            yield
        except Exception:
            with suppress(StoreError, OSError):  # the first failure is the one to report
                if changed and not any(answer.target in changed for answer in store.answers()[len(answers) :]):
                    store.revise(specs=[before[name] for name in sorted(changed.keys() & before)], add=withdrawn)
                    for name in sorted(changed.keys() - before):
                        self.forget(name)
            raise

    def forget(self, name: str) -> None:
        with self._lock():  # or a run in progress could publish it again
            self.workspace.store.forget(name)

    def group(self, inputs: GroupInputs) -> TrainingGroup:
        """The fits that it builds on must be complete. Only a prepared one is kept: each holds a model of the pool."""
        return self._groups.get(inputs) or TrainingGroup(inputs, self.workspace, self._executor, self._progress)

    def prepare(self, names: Sequence[str] = (), plan: FitPlan | None = None) -> dict[str, TrainingGroup]:
        """Train and publish the classes that these build on, and return the group of each."""
        plan = plan or FitPlan(self.workspace)
        specs = _named(plan.specs, names)
        inputs = {spec.name: plan.step_of[spec.name].inputs for spec in specs}
        current = {step.inputs for step in plan.steps}
        self._groups = {each: group for each, group in self._groups.items() if each in current}
        new = set(inputs.values()).difference(self._groups)
        if any(each.earlier for each in new):
            self._update(plan, before=max(spec.order for spec in specs))
        self._groups |= {each: self.group(each) for each in new}
        return {name: self._groups[each] for name, each in inputs.items()}

    def session(self, names: Sequence[str], respondent: Respondent, kinds: Kinds, budget: Budget) -> Session:
        """`prepare` these classes, and start a run of questions about them."""
        plan = FitPlan(self.workspace)
        groups = self.prepare(names, plan)

        def is_sure(name: str, answers: Sequence[Answer]) -> bool:
            return self.live_estimate(groups[name], name, answers).is_sure

        strategies = {name: group.strategy for name, group in groups.items()}
        store, known = self.workspace.store, self.workspace.known()
        return Session(strategies, store, respondent, kinds, budget, plan.specs, is_sure, known)

    def train_and_publish(self, names: Iterable[str] = (), plan: FitPlan | None = None) -> dict[str, ClassFit]:
        """Bring every class up to date with the answers and the data. `names` are checked before any work is done."""
        plan = plan or FitPlan(self.workspace)
        _named(plan.specs, names)
        return self._update(plan)

    def train_started(self) -> dict[str, ClassFit]:
        """Like `train_and_publish`, up to the first class that was only prepared. Empty while another run trains."""
        try:
            self._lock().acquire(blocking=False).lock.release()
        except Timeout:
            return {}
        store, plan = self.workspace.store, FitPlan(self.workspace)
        started = {*store.fingerprints(), *(answer.target for answer in store.answers())}
        return self._update(
            plan, min((spec.order for spec in plan.specs if spec.name not in started), default=math.inf)
        )

    def live_estimate(self, group: TrainingGroup, name: str, answers: Sequence[Answer]) -> LabelEstimate:
        """Of the labels that training would give by these answers. Other groups compete as last published."""
        specs, published = self.class_specs(), self.workspace.store.fingerprints()
        heard = (answer for answer in with_implied(answers, specs) if answer.target in group.names)
        preview = group.strategy.preview(name, aggregate_answers(heard))
        claims = {Competitor.of(group.inputs.specs[group.names.index(name)], ""): claims_of(preview.labels)}
        for spec in specs:
            if spec.name in published and spec.name not in group.names:
                folder = FitFolder(self.workspace.path / "results" / published[spec.name].rpartition("-")[0])
                with suppress(FileNotFoundError, SafetensorError):  # it is being trained again
                    claims[Competitor.of(spec, folder.path.name)] = folder.claims(spec.name)
        labels = ConflictResolver(claims).resolve(name, preview.labels)
        return estimate_labels(labels, preview.deviation, preview.scale, offset=preview.offset)

    def _lock(self) -> FileLock:
        return FileLock(self.workspace.path / "results.lock")

    def _update(self, plan: FitPlan, before: float = math.inf) -> dict[str, ClassFit]:
        with self._lock():
            fitted = self._train(plan, before)
            fits = _class_fits(plan, fitted)
            if self._publish(fits):
                self._delete_outdated(plan, fitted)
        return fits

    def _train(self, plan: FitPlan, before: float) -> dict[Step, FitFolder]:
        """Run the fits that are due below an order, and return all that are then up to date."""
        fitted = {}
        for step in plan.steps:
            folder = FitFolder.of(self.workspace, step.fingerprint)
            if step.order < before and not (folder.is_complete and folder.reuse_key()):
                self._fit(step, folder)
            if folder.is_complete:
                fitted[step] = folder
        return fitted

    def _fit(self, step: Step, folder: FitFolder) -> None:
        """Where data was only added, and no example with it, the classifier that is stored labels the pool again."""
        group = self.group(step.inputs)
        key = ReuseKey(step.reuse_key, tuple(len(target.examples) for target in group.targets))
        reusable = (old for old in FitFolder.all_in(self.workspace) if old.reuse_key() == key and old.is_complete)
        if stored := next(reusable, None):
            relabel(group, step.aggregates, stored, folder)
        else:
            self._executor.train(group, step.aggregates, folder)
        folder.record(key)

    def _publish(self, fits: Mapping[str, ClassFit]) -> bool:
        """Store the labels that differ from the stored ones, and say whether any did."""
        store, outdated = self.workspace.store, []
        published = store.fingerprints()
        for name, fit in fits.items():
            labels = fit.positives()
            fingerprint = f"{fit.folder.path.name}-{digest([labels.objects.tobytes(), labels.probabilities.tobytes()])}"
            if published.get(name) != fingerprint:
                outdated.append((fit, fingerprint, labels))
        for done, (fit, fingerprint, labels) in enumerate(outdated, start=1):
            table = labels.table(self.workspace.snapshot().nameless)
            store.publish(Publication(fit.spec.name, fingerprint, fit.rules, table, fit.resembles))
            self._progress("Storing labels", done, len(outdated))
        return bool(outdated)

    def _delete_outdated(self, plan: FitPlan, fitted: Mapping[Step, FitFolder]) -> None:
        """An outdated fit stays for as long as a step that is still due may take its classifier."""
        wanted = {step.reuse_key for step in plan.steps if step not in fitted}
        for folder in set(FitFolder.all_in(self.workspace)).difference(fitted.values()):
            if not (key := folder.reuse_key()) or key.digest not in wanted:
                shutil.rmtree(folder.path)


def _named(specs: Sequence[ClassSpec], names: Iterable[str]) -> list[ClassSpec]:
    by_name, wanted = {spec.name: spec for spec in specs}, list(dict.fromkeys(names))
    for name in wanted:
        if name not in by_name:
            hint = did_you_mean(name, by_name) or "; `lacq learn-class` teaches one"
            raise InputError(f"no class called {name!r} has been learned{hint}")
    return [by_name[name] for name in wanted] or list(specs)


def _class_fits(plan: FitPlan, fitted: Mapping[Step, FitFolder]) -> dict[str, ClassFit]:
    """In the order of `plan.specs`."""
    cascade = Cascade(plan.stages(plan.steps))
    for step, folder in fitted.items():
        for competitor in step.competitors:
            cascade.add(competitor, folder.claims(competitor.name))
    resolvers = {competitor.name: resolver for competitor, resolver in cascade.resolvers().items()}
    fields = {step: folder.fields() for step, folder in fitted.items()}
    return {
        spec.name: ClassFit(spec, step, fitted[step], resolvers[spec.name], **fields[step][spec.name])
        for spec in plan.specs
        if (step := plan.step_of[spec.name]) in fitted
    }
