"""How good labels are, judged against withheld names."""

from dataclasses import dataclass

import numpy as np

from kgstore.graph import Floats, Mask

LABEL_THRESHOLD = 0.5


@dataclass(frozen=True)
class Quality:
    """The labels at 0.5 or more against the truth, and the ranking as a whole. None where there is nothing to count."""

    true_positives: int
    false_positives: int
    misses: int
    precision: float | None
    recall: float | None
    average_precision: float | None


def quality_of(probabilities: Floats, is_member: Mask) -> Quality:
    is_labelled = probabilities >= LABEL_THRESHOLD
    labelled, members, right = int(is_labelled.sum()), int(is_member.sum()), int((is_labelled & is_member).sum())
    return Quality(
        true_positives=right,
        false_positives=labelled - right,
        misses=members - right,
        precision=right / labelled if labelled else None,
        recall=right / members if members else None,
        average_precision=average_precision(probabilities, is_member) if members else None,
    )


def average_precision(scores: Floats, is_member: Mask) -> float:
    """As scikit-learn defines it, ties included, without the second that importing it takes."""
    ascending, of_members = np.sort(scores), np.sort(scores[is_member])
    at_least = len(ascending) - np.searchsorted(ascending, of_members)
    return float(np.mean((len(of_members) - np.searchsorted(of_members, of_members)) / at_least))
