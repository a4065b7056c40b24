"""What goes into rule learning, and what comes out."""

from dataclasses import dataclass
from typing import Literal

from kgstore.graph import Rows
from kgstore.rules.rule import Rule

Finder = Literal["exact", "differentiable"]


@dataclass(frozen=True, eq=False)
class Target:
    """A class or a relation to learn. Its examples are rows of the pattern table."""

    name: str
    examples: Rows


@dataclass(frozen=True)
class Candidate:
    """A rule that the examples suggest."""

    rule: Rule
    support: int  # images with an example that it covers
    coverage: int  # items that it covers
    score: float  # higher is better; comparable within one target
    finders: tuple[Finder, ...]
    votes: int = 0  # examples whose attentions pick this rule; the paper ranks by it
