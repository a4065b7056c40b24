"""The trained classifier: the unsupervised model, and a scorer for each class."""

import zlib
from collections import deque
from collections.abc import Sequence, Sized
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path

import msgspec
import numpy as np
from safetensors.numpy import load_file, save
from threadpoolctl import threadpool_limits

from kgstore.errors import InputError
from kgstore.files import atomic_write
from kgstore.graph import Floats, Rows
from kgstore.rules.parser import parse_rule
from kgstore.rules.rule import Body, Rule
from lacq.core.items import Items
from lacq.core.looks import NO_LOOKS, LookTable, noun_probabilities
from lacq.core.maths import exclusive_probabilities, single, stacked_rows
from lacq.model.example_scenes import ExampleScenes
from lacq.model.names import NameEvidence
from lacq.model.nouns import NounEvidence
from lacq.model.pool_model import APPEARANCE, PoolModel, arrays_of, fields_of
from lacq.model.scorer import Scorer
from lacq.model.soft_evidence import SoftEvidence, with_linked
from lacq.model.soft_rules import SoftRules
from rulelearn.threads import in_order, thread_count

_CHUNK = 4096


class _About(msgspec.Struct):
    kind: str
    format: int
    classes: tuple[str, ...]
    arity: int
    patterns: tuple[str, ...]
    rules: tuple[tuple[str, float], ...]
    looks: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class PoolClassifier:
    kind: str  # the strategy that made it
    classes: tuple[str, ...]
    arity: int
    model: PoolModel
    scorer: Scorer  # a pair of rows per class
    names: NameEvidence
    scenes: ExampleScenes
    nouns: NounEvidence
    looks: LookTable  # those that `rules` mention
    soft_rules: SoftRules  # their predicates are the vocabulary of `names`
    rules: tuple[tuple[Rule, float], ...]  # each adds to the log-odds of its head, for the items that it covers
    appearance: Floats  # (appearance dimensions + 1, classes): a linear classifier, with its biases in the last row

    def probabilities(self, items: Items, rows: Rows) -> Floats:
        (log_odds,) = log_odds_of([self], items, rows)
        return self.concluded(items, rows, log_odds)

    def concluded(self, items: Items, rows: Rows, log_odds: Floats) -> Floats:
        """Turn `log_odds_of` into probabilities, in place. Only this step reads what earlier classes labelled."""
        if self.looks.phrases and items.appearance and items.graph.looks is None:
            items = replace(items, graph=self.looks.added_to(items.graph, items.appearance, self.names.vocabulary))
        for rule, shift in self.rules:
            log_odds[np.isin(rows, items.covered(rule), kind="table"), self.classes.index(rule.head)] += shift
        for some in _chunks(rows):
            log_odds[some] = exclusive_probabilities(log_odds[some])
        return log_odds

    def appearance_scores(self, vectors: Floats) -> Floats:
        if vectors.shape[1] != (size := len(self.model.projection.appearance) - 1):
            raise InputError(f"this model needs features of {size} dimensions, not {vectors.shape[1]}")
        return single(self.model.projection.of_vectors(vectors) @ self.appearance[:-1] + self.appearance[-1])

    def save(self, folder: Path) -> None:
        patterns = tuple(str(Rule("pattern", body, self.arity)) for body in self.model.projection.bodies)
        rules = tuple((str(rule), shift) for rule, shift in self.rules)
        arrays = self.model.arrays() | arrays_of("scorer", self.scorer)
        arrays |= arrays_of("names", self.names) | arrays_of("scenes", self.scenes)
        arrays |= arrays_of("nouns", self.nouns) | arrays_of("looks", self.looks)
        arrays |= arrays_of("soft_rules", self.soft_rules)
        folder.mkdir(parents=True, exist_ok=True)
        with atomic_write(folder / "model.safetensors") as stream:
            stream.write(save(arrays | {"appearance": np.ascontiguousarray(self.appearance)}))
        with atomic_write(folder / "model.json") as stream:
            about = _About(self.kind, 2, self.classes, self.arity, patterns, rules, self.looks.phrases)
            stream.write(msgspec.json.encode(about))

    @classmethod
    def load(cls, folder: Path) -> "PoolClassifier":
        about = msgspec.json.decode((folder / "model.json").read_bytes(), type=_About)
        arrays, count = load_file(folder / "model.safetensors"), len(about.classes)
        model = PoolModel.of_arrays(arrays, parsed_bodies(about.patterns))
        nouns, soft_rules = fields_of("nouns", arrays), fields_of("soft_rules", arrays)  # a file may have neither
        return cls(
            about.kind,
            about.classes,
            about.arity,
            model,
            Scorer(**fields_of("scorer", arrays)),
            NameEvidence(**fields_of("names", arrays)),
            ExampleScenes(**fields_of("scenes", arrays)),
            NounEvidence(**nouns) if nouns else stacked_rows([NounEvidence.none(0)] * count),
            LookTable((), about.looks, arrays["looks.rates"]) if about.looks else NO_LOOKS,
            SoftRules(**soft_rules) if soft_rules else SoftRules.none(count, model.blocks[APPEARANCE].stop),
            tuple((parse_rule(text), shift) for text, shift in about.rules),
            arrays["appearance"],
        )


def side_scores(names: NameEvidence, scenes: ExampleScenes, nouns: NounEvidence, items: Items, rows: Rows) -> Floats:
    """Shaped (rows, classes): the score that does not come from embeddings. Features decide which parts it has."""
    scores = names.scores(names.log_odds(items, rows)) + scenes.scores(items, rows, len(names.trusts))
    if items.appearance and nouns.weights.any():
        probabilities = noun_probabilities(items.appearance, rows, names.vocabulary)
        scores += nouns.scores(probabilities, items.appearance.present[rows])
    return scores


def log_odds_of(classifiers: Sequence[PoolClassifier], items: Items, rows: Rows) -> list[Floats]:
    """Each one's log-odds before its answered rules, shaped (rows, classes). They share a model and one pass."""
    model, scorer = classifiers[0].model, stacked_rows([each.scorer for each in classifiers])
    ends = np.cumsum([len(each.classes) for each in classifiers])
    table = np.empty((ends[-1], len(rows)), np.float32).T
    keys = [zlib.crc32(each.names.vocabulary.tobytes()) for each in classifiers]
    vocabularies = {key: each.names.vocabulary for key, each in zip(keys, classifiers, strict=True)}

    def fill(some: slice) -> None:
        linked = with_linked(items, rows[some])
        embeddings = model.embed_items(items, linked)
        sides = np.hstack([side_scores(each.names, each.scenes, each.nouns, items, linked) for each in classifiers])
        parts = np.split(scorer.paired_log_odds(model, embeddings, sides), ends[:-1], axis=1)
        appearance = embeddings.vectors[:, model.blocks[APPEARANCE]]
        evidence = {key: SoftEvidence.of(items, linked, appearance, nouns) for key, nouns in vocabularies.items()}
        for each, key, part in zip(classifiers, keys, parts, strict=True):
            part[:] = each.soft_rules.applied(evidence[key], part)
        table[some] = np.hstack(parts)[linked.searchsorted(rows[some])]

    with threadpool_limits(1) if len(rows) > _CHUNK else nullcontext():  # the chunks share the cores instead
        deque(in_order((partial(fill, some) for some in _chunks(rows)), thread_count()), maxlen=0)
    return np.split(table, ends[:-1], axis=1)


@lru_cache(maxsize=1)
def parsed_bodies(patterns: tuple[str, ...]) -> tuple[Body, ...]:
    """Classes taught one after another list the same patterns."""
    return tuple(parse_rule(text).body for text in patterns)


def _chunks(rows: Sized) -> list[slice]:
    return [slice(start, start + _CHUNK) for start in range(0, len(rows), _CHUNK)]
