"""The ways of learning that `--strategy` can name. A new one is a `Strategy` class listed here."""

from pkgutil import resolve_name

from kgstore.errors import InputError, did_you_mean
from lacq.strategy import Problem, Strategy

DEFAULT = "lacq"
WITHOUT_SCENES = "similarity"

# By name, so that only the chosen one is imported.
STRATEGIES = {
    DEFAULT: "lacq.model.learner:Learner",
    WITHOUT_SCENES: "lacq.similarity.learner:SimilarityLearner",
    "paper": "lacq.papers.commonsense.recipe:Recipe",
}


def check_strategy(name: str) -> str:
    if name not in STRATEGIES:
        hint = did_you_mean(name, STRATEGIES) or f"; choose from {', '.join(STRATEGIES)}"
        raise InputError(f"there is no strategy {name!r}{hint}")
    return name


def build_strategy(name: str, problem: Problem) -> Strategy:
    strategy: Strategy = resolve_name(STRATEGIES[check_strategy(name)])(problem)
    return strategy
