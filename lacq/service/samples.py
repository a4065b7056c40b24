"""What to show beside a question."""

from dataclasses import dataclass

import numpy as np

from kgstore.graph import Rows
from kgstore.rules import english, join
from kgstore.rules.rule import Rule
from lacq.core.draws import draw_examples
from lacq.core.items import Items
from lacq.core.query import Query
from lacq.questions.objects import ObjectQuery
from lacq.questions.rules import RuleQuery
from lacq.questions.similarity import SimilarityQuery
from lacq.service.pictures import Picture, PictureBuilder
from lacq.training.group import TrainingGroup

MATCHES, MEMBERS = 8, 4
_CONSIDERED = 2000  # a draw from this many is as good as one from a million


@dataclass(frozen=True)
class Sample:
    title: str
    pictures: list[Picture]


def samples_for(query: Query, group: TrainingGroup, picture_builder: PictureBuilder) -> list[Sample]:
    """Random, and the same each time. Neither the model's labels nor a withheld name have a say in the draw."""
    items = group.items

    def drawn(rows: Rows, count: int) -> Rows:
        return _draw(items, picture_builder, rows, count, group.seed, query.text)

    def members(name: str, rows: Rows) -> Sample:
        return Sample(name, picture_builder.pictures(items.objects[drawn(rows, MEMBERS)], items.arity))

    samples = []
    if isinstance(query, ObjectQuery):
        rows = items.rows_of([query.ids])
        return [Sample("", picture_builder.pictures(items.objects[rows[rows >= 0]], items.arity))]
    if isinstance(query, RuleQuery):
        bound = bindings(items, query.rule, drawn(items.covered(query.rule), MATCHES))
        samples = [Sample(f"Where {english.describe(query.rule)}", picture_builder.pictures(bound, items.arity))]
    if isinstance(query, SimilarityQuery):
        samples = [members(query.target, group.targets[group.names.index(query.target)].examples)]
        samples += [members(name, items.graph.of_class(name)) for name in query.subject]
    return [sample for sample in samples if sample.pictures]


def bindings(items: Items, rule: Rule, rows: Rows) -> Rows:
    """For each of these items, one way to bind the rule's variables, shaped (items, variables)."""
    heads = items.objects[rows]
    first: dict[tuple[int, ...], list[int]] = {}
    for chunk in join.matches(items.graph, rule, among=heads[:, 0]):
        for match in chunk[np.unique(chunk[:, : rule.arity], axis=0, return_index=True)[1]].tolist():
            first.setdefault(tuple(match[: rule.arity]), match)
    found = [first[head] for head in map(tuple, heads.tolist()) if head in first]
    return np.array(found, dtype=np.int64).reshape(-1, rule.variable_count)


def _draw(items: Items, picture_builder: PictureBuilder, rows: Rows, count: int, seed: int, purpose: str) -> Rows:
    """Photographed items first, and the others only where those are too few."""
    objects = items.objects[rows, 0]
    has_photo = picture_builder.photographed[objects]
    chosen: list[int] = []
    for tier in (rows[has_photo], rows[picture_builder.visible[objects] & ~has_photo]):
        tier = tier[:: 1 + len(tier) // _CONSIDERED]
        chosen += draw_examples(tier, items.image_of, count - len(chosen), seed, purpose).tolist()
    return np.array(chosen, dtype=np.int64)
