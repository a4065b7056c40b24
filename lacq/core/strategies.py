"""The ways of learning that `--strategy` can name. A new one is a `Strategy` and a `Classifier`, listed here."""

from pathlib import Path
from pkgutil import resolve_name

import msgspec
from safetensors import SafetensorError

from kgstore.errors import InputError, did_you_mean
from kgstore.rules.parser import parse_rule
from lacq.core.pairs import PatternPredictor
from lacq.core.strategy import Predictor, Problem, Strategy

DEFAULT = "lacq"
WITHOUT_SCENES = "similarity"
RELATIONS = "relations"  # the kind of classifier that the default strategy trains for pairs

# By name, so that only the chosen one is imported.
STRATEGIES = {
    DEFAULT: "lacq.model.learner:Learner",
    WITHOUT_SCENES: "lacq.model.learner:AppearanceLearner",
    "paper": "lacq.bench.papers.commonsense.recipe:PaperLearner",
}
_RELATION_LEARNER = "lacq.relations.learner:RelationLearner"

# By kind and format, and by name, so that only those in use are imported. Each has a `load(folder)`.
CLASSIFIERS = {
    (DEFAULT, 1): "lacq.model.format1.classifier:Format1Classifier",
    (DEFAULT, 2): "lacq.model.classifier:PoolClassifier",
    (WITHOUT_SCENES, 1): "lacq.model.format1.similarity:Format1Similarity",
    (WITHOUT_SCENES, 2): "lacq.model.classifier:PoolClassifier",
    (RELATIONS, 1): "lacq.relations.classifier:RelationClassifier",
    ("paper", 1): "lacq.bench.papers.commonsense.classifier:PaperClassifier",
}


class _Kind(msgspec.Struct):
    kind: str
    format: int = 1
    patterns: tuple[str, ...] = ()


def check_strategy(name: str) -> str:
    if name not in STRATEGIES:
        hint = did_you_mean(name, STRATEGIES) or f"; choose from {', '.join(STRATEGIES)}"
        raise InputError(f"there is no strategy {name!r}{hint}")
    return name


def build_strategy(name: str, problem: Problem) -> Strategy:
    builder = STRATEGIES[check_strategy(name)]
    strategy: Strategy = resolve_name(builder if problem.items.arity == 1 else _RELATION_LEARNER)(problem)
    return strategy


def load_classifier(folder: Path) -> Predictor:
    try:
        about = msgspec.json.decode((folder / "model.json").read_bytes(), type=_Kind)
        if (about.kind, about.format) not in CLASSIFIERS:
            raise InputError(f"{folder} holds a classifier of the kind {about.kind!r}, which this lacq does not know")
        classifier: Predictor = resolve_name(CLASSIFIERS[about.kind, about.format]).load(folder)
    except (OSError, ValueError, KeyError, TypeError, SafetensorError, msgspec.DecodeError) as error:
        raise InputError(f"the model in {folder} is damaged: {error}") from error
    if about.patterns and parse_rule(about.patterns[0]).arity == 2:
        return PatternPredictor(classifier)
    return classifier
