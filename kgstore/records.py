"""What lacq itself keeps in a store: classes, answers, rules and labels."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import pyarrow as pa

from kgstore.rules.rule import Rule

Source = Literal["person", "synthetic", "program"]

Moves = Mapping[str, str | None]
"""The new id of each stored object whose id changes in an ingest, or None where its box has gone."""

LABELS = pa.schema(
    [("id", pa.string()), ("other_id", pa.string()), ("probability", pa.float64()), ("source", pa.string())]
)
"""A class labels the object `id`, and `other_id` is null. A relation links `id` to `other_id`."""


@dataclass(frozen=True)
class ClassSpec:
    """A class (arity 1) or a relation (arity 2) that is being taught, and how.

    An example is an object's id, or the ids of a pair.
    """

    name: str
    examples: tuple[tuple[str, ...], ...]
    arity: int = 1
    simulated: bool = False  # for a class, `Store.load` keeps it equal to whether names are withheld
    seed: int = 0
    strategy: str = "lacq"
    order: int = 0  # its place among the workspace's classes
    overlaps: tuple[str, ...] = ()  # classes that it does not compete with
    description: str = ""  # what an image-text model is told in place of the name


@dataclass(frozen=True)
class Answer:
    """One reply to one question. It is never changed; withdrawing it adds a mark."""

    target: str  # the class's name
    kind: str  # precision, recall, similarity or object
    subject: tuple[str, ...]  # what was asked about: a rule's text, two classes, or object ids
    text: str  # the question as it was shown
    value: str  # such as "usually", "yes" or "skip"
    low: float | None  # the interval that the value stands for; None when skipped
    high: float | None
    by: str
    source: Source
    at: str  # ISO 8601, UTC
    seconds: float | None = None
    number: int = 0  # given by the store, counting from 1
    withdrawn: bool = False
    replaces: tuple[int, ...] = ()  # the numbers of the answers that it took the place of


@dataclass(frozen=True)
class RuleRecord:
    """A rule that defines a class, with its coverage.

    Cypher counts that when the rule is asked about. For a published outcome it is counted on the matrices.
    """

    rule: Rule
    question: str
    coverage: int
    precision: float | None = None  # estimated; None until the class has been fitted


@dataclass(frozen=True)
class Publication:
    """What is derived from a class's examples and answers. Publishing one replaces the last."""

    name: str
    fingerprint: str  # of everything that it was derived from
    rules: tuple[RuleRecord, ...] = ()
    labels: pa.Table = field(default_factory=LABELS.empty_table)
    resembles: tuple[tuple[str, float], ...] = ()  # known classes and their similarity, nearest first


@dataclass(frozen=True)
class LookMembers:
    """The objects that one `seems_to` phrase holds for."""

    version: str  # changes whenever they do, or an ingest replaces any
    ids: pa.Array
