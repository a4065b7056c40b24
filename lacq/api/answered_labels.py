"""The labels that people gave to classes which are annotated, but are not being taught."""

from collections import defaultdict

import numpy as np

from lacq.core.labels import ANSWER, TIE, Labels
from lacq.questions.objects import ObjectQuery
from lacq.session.answer_log import in_force, verdicts_of
from lacq.session.exclusive_answers import with_implied
from lacq.workspace.workspace import Workspace


def answered_labels(workspace: Workspace) -> dict[str, Labels]:
    """By class, the objects that most who were asked say belong to it."""
    lessons, graph = workspace.store.lessons(), workspace.snapshot().nameless
    untaught = set(workspace.known()).difference(lesson.name for lesson in lessons)
    answers = [answer for answer in in_force(workspace.store.answers()) if answer.kind == ObjectQuery.kind]
    shares = defaultdict[str, dict[str, float]](dict)
    for verdict in verdicts_of(answer for answer in with_implied(answers, lessons) if answer.target in untaught):
        if verdict.low > TIE:
            shares[verdict.query.target][verdict.query.subject[0]] = verdict.low
    labels = {}
    for name, own in sorted(shares.items()):
        rows = graph.rows_of(list(own))
        order = np.argsort(rows)[np.sum(rows < 0) :]
        probabilities = np.array(list(own.values()), np.float32)[order]
        labels[name] = Labels(rows[order, None], probabilities, np.full(len(order), ANSWER, np.int8))
    return labels
