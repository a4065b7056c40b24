"""A saved classifier of the kind "lacq" and format 1: a weighted sum of 21 scores for each class."""

from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
from safetensors.numpy import load_file

from kgstore.graph import Floats, Rows
from kgstore.rules.parser import parse_rule
from kgstore.rules.rule import Rule
from lacq.core.items import Items
from lacq.core.maths import exclusive_probabilities, single, to_shares
from lacq.model.classifier import parsed_bodies
from lacq.model.format1.box_scores import BoxScores
from lacq.model.pool_model import fields_of
from lacq.model.projection import Projected, Projection

_CHUNK = 8192
_MIXTURES = ("clusters", "neighbourhoods")
_BOTH, _CONTEXT_ALONE = 0, 2  # rows of a class's weights


class _About(msgspec.Struct):
    classes: tuple[str, ...]
    patterns: tuple[str, ...]
    rules: tuple[tuple[str, float], ...]


@dataclass(frozen=True, eq=False)
class Format1Classifier:
    classes: tuple[str, ...]
    projection: Projection
    rules: tuple[tuple[Rule, float], ...]
    box_scores: BoxScores
    arrays: dict[str, Floats]  # under the names that they were saved by

    @classmethod
    def load(cls, folder: Path) -> "Format1Classifier":
        about = msgspec.json.decode((folder / "model.json").read_bytes(), type=_About)
        arrays = load_file(folder / "model.safetensors")
        maps = (arrays[f"space.{name}"] for name in ("look", "context", "kinship"))
        rules = tuple((parse_rule(text), shift) for text, shift in about.rules)
        projection = Projection(parsed_bodies(about.patterns), *maps)
        return cls(about.classes, projection, rules, BoxScores(**fields_of("outlines", arrays)), arrays)

    def probabilities(self, items: Items, rows: Rows) -> Floats:
        log_odds = np.empty((len(rows), len(self.classes)), np.float32)
        for start in range(0, len(rows), _CHUNK):
            some = rows[start : start + _CHUNK]
            projected = self.projection.of_items(items, some)
            by_boxes = self.box_scores.of(items, some, projected.context, len(self.classes))
            log_odds[start : start + _CHUNK] = self._log_odds(projected) + by_boxes
        for rule, shift in self.rules:
            log_odds[np.isin(rows, items.covered(rule)), self.classes.index(rule.head)] += shift
        return exclusive_probabilities(log_odds)

    def _log_odds(self, projected: Projected) -> Floats:
        has_features, weights = np.asarray(projected.appearance.any(axis=1)), self.arrays["weights"]
        total = np.zeros((len(has_features), len(self.classes)), np.float32)
        for index, score in enumerate(self._scores(projected)):
            total += score * np.where(
                has_features[:, None], weights[:, _BOTH, index], weights[:, _CONTEXT_ALONE, index]
            )
        tempered = np.minimum(total, 0) + 1.5 * np.log1p(np.maximum(total, 0) / 1.5)
        affine = np.column_stack([projected.appearance, projected.context, np.ones(len(total))])
        return single(tempered + affine @ self.arrays["directions"].T)

    def _scores(self, projected: Projected) -> list[Floats]:
        scores, size = [], projected.appearance.shape[1]
        for centres in self.arrays["sketches.centres"].transpose(1, 2, 0):
            appearance, context = centres[:size], centres[size:]
            scores += [projected.appearance @ appearance, projected.context @ context, projected.siblings @ appearance]
        scores += [projected.patterns @ weights for weights in self.arrays["sketches.facts"].transpose(1, 2, 0)]
        mixtures = [self._responsibilities(name, projected) for name in _MIXTURES]
        for densities in self.arrays["sketches.densities"].transpose(1, 2, 0):
            parts = np.split(densities, [mixtures[0].shape[1]])
            scores += [np.log(shares @ part + 0.02) for shares, part in zip(mixtures, parts, strict=True)]
        return [*scores, *self.arrays["sketches.traits"].T]

    def _responsibilities(self, mixture: str, projected: Projected) -> Floats:
        saved = fields_of(mixture, self.arrays)
        appearance, context = projected.appearance + saved["kin_weight"] * projected.siblings, projected.context
        inputs = np.column_stack([appearance, projected.appearance.any(axis=1), context, context.any(axis=1)])
        return to_shares(inputs @ np.vstack([saved["look"], saved["context"]]) + saved["log_sizes"])
