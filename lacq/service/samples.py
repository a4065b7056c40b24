"""What to show beside a question."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from kgstore.graph import Rows
from kgstore.rules import english, join
from kgstore.rules.rule import Kind, Rule
from lacq.core.draws import draw_examples
from lacq.core.items import Items
from lacq.core.query import Query
from lacq.questions.rules import RecallQuery, RuleQuery
from lacq.questions.similarity import SimilarityQuery
from lacq.service.pictures import TILE, WHOLE, Framing, Picture, PictureBuilder
from lacq.training.group import TrainingGroup

MATCHES, MEMBERS = 8, 4
_CONSIDERED = 2000  # a draw from this many is as good as one from a million

Ids = Sequence[tuple[str, ...]]


@dataclass(frozen=True)
class Sample:
    title: str
    total: int  # how many it was drawn from
    pictures: list[Picture]


def samples_for(query: Query, group: TrainingGroup, builder: PictureBuilder, confirmed: Ids = ()) -> list[Sample]:
    """Random, and the same each time. Neither the model's labels nor a withheld name have a say in the draw.

    A question about a rule's matches shows some of those, and one about the class's members shows its examples and the
    `confirmed` objects. Whatever cannot be recognised is left out.
    """
    items = group.items
    members = np.union1d(group.targets[group.names.index(query.target)].examples, items.rows_of(list(confirmed)))
    members = members[members >= 0].astype(np.int64)

    def drawn(rows: Rows, count: int) -> Rows:
        rows = rows[builder.recognisable[items.objects[rows]].all(axis=1)]
        return draw_examples(rows[:: 1 + len(rows) // _CONSIDERED], items.image_of, count, group.seed, query.text)

    def sample(title: str, rows: Rows, bound: Rows, framing: Framing = TILE) -> Sample:
        pictures = builder.pictures(bound, items.arity, framing)
        return Sample(title, len(rows), list(compress(pictures, builder.readable(pictures))))

    samples = []
    if isinstance(query, RecallQuery):  # the rule may be about anything else in the photograph
        samples = [sample(f"Known to be {query.target}", members, items.objects[drawn(members, MATCHES)], WHOLE)]
    elif isinstance(query, RuleQuery) and not query.rule.names(Kind.LOOK):  # whose matches are an encoder's guesses
        covered = items.covered(query.rule)
        bound = bindings(items, query.rule, drawn(covered, MATCHES))
        samples = [sample(f"Where {english.describe(query.rule)}", covered, bound)]
    elif isinstance(query, SimilarityQuery):
        classes = {query.target: members} | {name: items.graph.of_class(name) for name in query.subject}
        samples = [sample(name, rows, items.objects[drawn(rows, MEMBERS)]) for name, rows in classes.items()]
    return [each for each in samples if each.pictures]


def bindings(items: Items, rule: Rule, rows: Rows) -> Rows:
    """For each of these items, one way to bind the rule's variables, shaped (items, variables)."""
    heads = items.objects[rows]
    first: dict[tuple[int, ...], list[int]] = {}
    for chunk in join.matches(items.graph, rule, among=heads[:, 0]):
        for match in chunk[np.unique(chunk[:, : rule.arity], axis=0, return_index=True)[1]].tolist():
            first.setdefault(tuple(match[: rule.arity]), match)
    found = [first[head] for head in map(tuple, heads.tolist()) if head in first]
    return np.array(found, dtype=np.int64).reshape(-1, rule.variable_count)
