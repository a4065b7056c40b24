"""The ways of learning that `--strategy` can name. A new one is a `Strategy` and a `Classifier`, listed here."""

from pathlib import Path
from pkgutil import resolve_name

import msgspec
from safetensors import SafetensorError

from kgstore.errors import InputError, did_you_mean
from lacq.strategy import Classifier, Problem, Strategy

DEFAULT = "lacq"
WITHOUT_SCENES = "similarity"

# By name, so that only the chosen one is imported.
STRATEGIES = {
    DEFAULT: "lacq.model.learner:Learner",
    WITHOUT_SCENES: "lacq.similarity.learner:SimilarityLearner",
    "paper": "lacq.papers.commonsense.recipe:PaperLearner",
}

# By name, so that only those in use are imported. Each has a `load(folder)`.
CLASSIFIERS = {
    "lacq": "lacq.model.classifier:ChartClassifier",
    "paper": "lacq.papers.commonsense.classifier:PaperClassifier",
    "similarity": "lacq.similarity.classifier:SimilarityClassifier",
}


class _Kind(msgspec.Struct):
    kind: str


def check_strategy(name: str) -> str:
    if name not in STRATEGIES:
        hint = did_you_mean(name, STRATEGIES) or f"; choose from {', '.join(STRATEGIES)}"
        raise InputError(f"there is no strategy {name!r}{hint}")
    return name


def build_strategy(name: str, problem: Problem) -> Strategy:
    strategy: Strategy = resolve_name(STRATEGIES[check_strategy(name)])(problem)
    return strategy


def load_classifier(folder: Path) -> Classifier:
    try:
        kind = msgspec.json.decode((folder / "model.json").read_bytes(), type=_Kind).kind
        if kind not in CLASSIFIERS:
            raise InputError(f"{folder} holds a classifier of the kind {kind!r}, which this lacq does not know")
        classifier: Classifier = resolve_name(CLASSIFIERS[kind]).load(folder)
    except (OSError, ValueError, KeyError, TypeError, SafetensorError, msgspec.DecodeError) as error:
        raise InputError(f"the model in {folder} is damaged: {error}") from error
    return classifier
