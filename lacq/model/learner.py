"""The default strategy."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file
from scipy.special import expit, logit, logsumexp

from kgstore.graph import Floats, Rows
from kgstore.rules.parser import parse_rule
from kgstore.rules.rule import Kind, Rule
from lacq.items import Items
from lacq.model.space import Space, fit_space
from lacq.questions import Kinds
from lacq.questions.objects import ObjectQuery
from lacq.questions.query import Query, Verdict
from lacq.questions.rules import PrecisionQuery, RecallQuery, RuleQuery
from lacq.simulation import generator
from lacq.strategy import Fit, Outlook, Problem, Proposal

ARRAYS = ("look", "look_origin", "context", "context_origin")


def _scores(points: Floats, centres: Floats) -> Floats:
    return np.asarray(points @ centres.T - 0.5 * (centres**2).sum(axis=-1))


@dataclass(frozen=True, eq=False)
class Model:
    """A centre per class, against a mixture for everything else."""

    classes: tuple[str, ...]
    space: Space
    centres: Floats
    rivals: Floats

    def probabilities(self, items: Items, rows: Rows) -> Floats:
        points = self.space.points(items, rows)
        rest = logsumexp(_scores(points, self.rivals), axis=1, keepdims=True) - np.log(len(self.rivals))
        scores = np.hstack([_scores(points, self.centres) - 5, rest])
        return np.asarray(np.exp(scores - logsumexp(scores, axis=1, keepdims=True))[:, :-1])

    def appearance_scores(self, vectors: Floats) -> Floats:
        return _scores(self.space.looks(vectors), self.centres[:, : self.space.look.shape[1]])

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        arrays = {"centres": self.centres, "rivals": self.rivals} | {name: getattr(self.space, name) for name in ARRAYS}
        save_file({name: np.ascontiguousarray(array) for name, array in arrays.items()}, folder / "model.safetensors")
        patterns = [str(Rule("x", body)) for body in self.space.bodies]
        (folder / "model.json").write_text(json.dumps({"kind": "lacq", "classes": self.classes, "patterns": patterns}))

    @classmethod
    def load(cls, folder: Path) -> "Model":
        arrays, about = load_file(folder / "model.safetensors"), json.loads((folder / "model.json").read_bytes())
        space = Space(tuple(parse_rule(text).body for text in about["patterns"]), *(arrays[name] for name in ARRAYS))
        return cls(tuple(about["classes"]), space, arrays["centres"], arrays["rivals"])


class Learner:
    """Self-trains a centre per class, and tilts it by the answers."""

    def __init__(self, problem: Problem) -> None:
        self._items = items = problem.items
        self._examples = {target.name: target.examples for target in problem.targets}
        self._candidates = problem.candidates
        order = generator(problem.seed, "sample").permutation(len(items))
        self._space = fit_space(items, order[:30000])
        self._rows = np.sort(order[items.pool[order]][:20000])
        self._points = points = self._space.points(items, self._rows)
        self._table = items.patterns.matrix[self._rows].astype(np.float32)
        rivals = points[:: max(1, len(points) // 30)] * 0.3
        for _ in range(5):
            scores = _scores(points, rivals)
            shares = np.exp(scores - logsumexp(scores, axis=1, keepdims=True))
            rivals = shares.T @ points / (shares.sum(axis=0)[:, None] + 10)
        self._rivals = rivals
        self._rest = logsumexp(_scores(points, rivals), axis=1) - np.log(len(rivals)) + 5

    def propose(
        self, target: str, verdicts: Sequence[Verdict], kinds: Kinds, asked: Collection[Query]
    ) -> Proposal | None:
        chances = self._learn(target, verdicts)[1]
        recall = self._table.T @ chances / chances.sum()
        gains = recall * np.log((recall + 1e-6) / (self._table.mean(axis=0) + 1e-3))
        for column in np.argsort(-gains):
            rule = Rule(target, self._items.patterns.bodies[column], self._items.arity)
            for kind in (RecallQuery, PrecisionQuery):
                if kind in kinds and kind(target, rule) not in asked and target not in rule.names(Kind.CLASS):
                    return Proposal(kind(target, rule), float(gains[column]))
        for row in self._rows[np.argsort(np.abs(chances - 0.5))] if ObjectQuery in kinds else ():
            query = ObjectQuery(target, self._items.ids(row))
            if query not in asked and row not in self._examples[target]:
                return Proposal(query, 0.01)
        return None

    def outlook(self, target: str, verdicts: Sequence[Verdict]) -> Outlook:
        chances = self._learn(target, verdicts)[1]
        labelled = chances[chances >= 0.5]
        count = round(len(labelled) * self._items.pool.sum() / len(chances))
        return Outlook(count, float(labelled.mean()) if count else None)

    def fit(self, verdicts: Sequence[Verdict]) -> Fit:
        items, names = self._items, tuple(self._examples)
        about = {name: [verdict for verdict in verdicts if verdict.query.target == name] for name in names}
        centres = np.array([self._learn(name, about[name])[0] for name in names], dtype=np.float32)
        model = Model(names, self._space, centres, self._rivals)
        table = np.zeros((len(names), len(items)), np.float32)
        for rows in np.array_split(np.flatnonzero(items.pool), 1 + len(items) // 100000):
            table[:, rows] = model.probabilities(items, rows).T
        for name, chances in zip(names, table, strict=True):
            for verdict in about[name]:
                if isinstance(verdict.query, PrecisionQuery) and verdict.low >= 0.8:
                    rows = items.covered(verdict.query.rule)
                    chances[rows] = np.maximum(chances[rows], verdict.low) * items.pool[rows]
            yes, no = self._settled(name, about[name])
            chances[yes], chances[no] = 1, 0
        return Fit(dict(zip(names, table, strict=True)), model)

    def _settled(self, target: str, verdicts: Sequence[Verdict]) -> tuple[Rows, Rows]:
        said = [verdict for verdict in verdicts if isinstance(verdict.query, ObjectQuery)]
        rows = self._items.rows_of([verdict.query.subject for verdict in said])
        is_yes = np.array([verdict.low >= 0.5 for verdict in said], dtype=bool)
        return np.union1d(self._examples[target], rows[is_yes & (rows >= 0)]), rows[~is_yes & (rows >= 0)]

    def _learn(self, target: str, verdicts: Sequence[Verdict]) -> tuple[Floats, Floats]:
        examples = self._space.points(self._items, self._settled(target, verdicts)[0])
        centre = examples.sum(axis=0) / (len(examples) + 3)
        rules = [(v, v.query.rule) for v in verdicts if isinstance(v.query, RuleQuery)]
        masks = [np.isin(self._rows, self._items.covered(rule)) for _, rule in rules]
        for _ in range(4):
            chances = expit(_scores(self._points, centre) - self._rest) + 1e-9
            for (verdict, _), mask in zip(rules, masks, strict=True):
                whole = chances.sum() if isinstance(verdict.query, RecallQuery) else mask.sum() + 1e-9
                share = np.clip(chances[mask].sum() / whole, 1e-3, 1 - 1e-3)
                miss = logit(np.clip(share, verdict.low * 0.7, max(verdict.high, 1e-3))) - logit(share)
                chances[mask] = expit(logit(np.minimum(chances[mask], 0.999)) + np.clip(miss, -3, 3))
            centre = (examples.sum(axis=0) + 0.1 * chances @ self._points) / (len(examples) + 3 + 0.1 * chances.sum())
        return centre, chances
