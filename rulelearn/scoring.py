"""How promising a rule is, from its counts and from how hard it is to judge."""

import math

import numpy as np
from numpy.typing import ArrayLike

from kgstore.graph import Floats, Rows
from kgstore.rules.rule import Atom, Body, Kind
from rulelearn.walks import ANYTHING, NO_HOP

# A rule's lift is how much likelier the class's members are to satisfy it than other items are.
_LIFTS = 2.0 ** np.arange(-1, 9)
_DOUBT = 1.1  # a lift's prior falls with this power of it, and faster for a harder rule, which has more rivals
_PREFERENCE = 0.4  # the power of a rule's ease that is left when the examples have removed all doubt
SMALL_SHARE = 0.005  # below this share of the pool, being narrower earns a rule little more

_EASE = {Kind.RELATION: 1.0, Kind.CLASS: 1.0, Kind.ATTRIBUTE: 0.97, Kind.BOX: 0.9}
_EXTRA_FACT = 0.7
_UNNAMED = (1.0, 0.9, 0.55, 0.2)  # by how many objects the question can only call "something"


def merit(support: ArrayLike, images: int, share: ArrayLike, ease: ArrayLike = 1.0) -> Floats:
    """The expected recall beyond chance, over the root of the share of the pool that the rule covers.

    The expectation is over the rule's lift, given that it holds in `support` of the examples' `images`.
    A rule that covers everything has no recall beyond chance, and one that memorises an example has little recall.
    """
    hits, chance = np.asarray(support)[..., None], np.asarray(share)[..., None]
    recall = _LIFTS * chance / (1 + (_LIFTS - 1) * chance)
    log_prior = (0.5 * np.log(ease)[..., None] - _DOUBT) * np.abs(np.log(_LIFTS))
    log_belief = log_prior + hits * np.log(recall) + (images - hits) * np.log1p(-recall)
    belief = np.exp(log_belief - log_belief.max(axis=-1, keepdims=True))
    gain = (belief * np.maximum(recall - chance, 0)).sum(axis=-1) / belief.sum(axis=-1)
    return np.asarray(gain / np.sqrt(chance[..., 0] + SMALL_SHARE) * np.power(ease, _PREFERENCE))


def ease(body: Body, arity: int = 1) -> float:
    """From 1 down: each further fact, box predicate and unnamed object makes a rule harder to judge."""
    free = {variable for atom in body for variable in atom.variables if variable >= arity}
    named = {atom.variables[0] for atom in body if atom.kind is Kind.CLASS}
    factors = [_EASE[atom.kind] * _EXTRA_FACT for atom in body if _is_fact(atom, arity)]
    return math.prod(factors) / _EXTRA_FACT * _UNNAMED[min(len(free - named), 3)]


def chain_ease(chains: Rows) -> Floats:
    """The ease of many chains of edges at once."""
    hops = (chains[:, :-1] != NO_HOP).sum(axis=1)
    return np.asarray(_EXTRA_FACT ** (hops - 1) * np.take(_UNNAMED, hops - (chains[:, -1] != ANYTHING)))


def joint_ease(first: Floats, second: Floats) -> Floats:
    """The ease of a conjunction, from that of its parts."""
    return first * second * _EXTRA_FACT


def _is_fact(atom: Atom, arity: int) -> bool:
    """A free variable's class is part of the link that leads to it."""
    return atom.kind is not Kind.CLASS or atom.variables[0] < arity
