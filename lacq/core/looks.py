"""What a box seems to be, to have or to be for: the atoms `seems_to(X, "have wings")`, called looks.

An image-text model recognises nouns far better than it does such phrases. So a look's probability is taken through the
nouns: p(look | x) = sum over nouns n of p(n | x) * rate(n, look), with the rates of `looks.toml`.
"""

import tomllib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files

import numpy as np

from kgstore.graph import Floats, Graph, Looks, Rows
from lacq.core.items import Appearance
from lacq.core.maths import single, to_shares, unit

RARELY, SOMETIMES, USUALLY = single([0.02, 0.3, 0.88])
HOLDS = 0.45  # the probability from which a look holds for a box

_RATE_OF_MARK = {"~": SOMETIMES, "-": RARELY}
_ROWS_AT_ONCE = 4096


@dataclass(frozen=True, eq=False)
class LookTable:
    """How often each noun of a vocabulary has each look."""

    nouns: tuple[str, ...]
    phrases: tuple[str, ...]  # each starts with a plain verb
    rates: Floats  # (nouns, phrases): RARELY, SOMETIMES or USUALLY

    def is_noun_comparison(self, compared: Sequence[str], known: Collection[str]) -> bool:
        """A comparison of two known classes is read by their members' features instead."""
        return {*compared} <= {*self.nouns} and not {*compared} <= {*known}

    def of_phrases(self, wanted: Sequence[str]) -> "LookTable":
        """Without the other phrases, or any that it lacks."""
        phrases = tuple(phrase for phrase in wanted if phrase in self.phrases)
        return LookTable(self.nouns, phrases, np.ascontiguousarray(self.rates[:, [*map(self.phrases.index, phrases)]]))

    def looks_of(self, appearance: Appearance, vocabulary: Floats) -> Looks:
        """Of every object. One without features has none."""
        bits = np.zeros((len(appearance.row_of), -(-len(self.phrases) // 8)), np.uint8)
        seen = np.flatnonzero(appearance.present)
        for rows in np.array_split(seen, 1 + len(seen) // _ROWS_AT_ONCE):
            bits[rows] = np.packbits(noun_probabilities(appearance, rows, vocabulary) @ self.rates > HOLDS, axis=1)
        return Looks(self.phrases, bits)

    def added_to(self, graph: Graph, appearance: Appearance, vocabulary: Floats) -> Graph:
        return replace(graph, looks=self.looks_of(appearance, vocabulary))


NO_LOOKS = LookTable((), (), np.zeros((0, 0), np.float32))


def noun_probabilities(appearance: Appearance, rows: Rows, vocabulary: Floats) -> Floats:
    """Shaped (rows, nouns): the softmax of the image-text model, which is uniform for an item without features.

    `vocabulary` is shaped (nouns, text dimensions), times the model's temperature. Other features may follow its own.
    """
    return to_shares(unit(appearance.at(rows)[:, : vocabulary.shape[1]]) @ vocabulary.T)


@cache
def everyday_looks() -> LookTable:
    """The built-in table."""
    content = tomllib.loads(files(__package__).joinpath("looks.toml").read_text(encoding="utf-8"))
    column_of = {key: column for column, key in enumerate(content["looks"])}
    facts = {
        noun: f"{group['all']} {own}".split()
        for group in content["nouns"].values()
        for noun, own in group.items()
        if noun != "all"
    }
    rates = np.full((len(facts), len(column_of)), RARELY)
    for row, marked_keys in zip(rates, facts.values(), strict=True):
        for key in marked_keys:
            row[column_of[key.lstrip("~-")]] = _RATE_OF_MARK.get(key[0], USUALLY)
    return LookTable(tuple(facts), tuple(content["looks"].values()), rates)
