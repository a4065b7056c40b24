"""The labels that people gave to classes which are annotated, but are not being taught."""

from collections import defaultdict

import numpy as np

from lacq.core.labels import ANSWER, TIE, Labels
from lacq.questions.objects import ObjectQuery
from lacq.session.answer_log import aggregate_answers, in_force
from lacq.session.exclusive_answers import with_implied
from lacq.workspace.workspace import Workspace


def answered_labels(workspace: Workspace) -> dict[str, Labels]:
    """By class, the objects that most who were asked say belong to it."""
    specs, graph = workspace.store.class_specs(), workspace.snapshot().nameless
    untaught = set(workspace.known()).difference(spec.name for spec in specs)
    answers = [answer for answer in in_force(workspace.store.answers()) if answer.kind == ObjectQuery.kind]
    shares = defaultdict[str, dict[str, float]](dict)
    for aggregate in aggregate_answers(answer for answer in with_implied(answers, specs) if answer.target in untaught):
        if aggregate.low > TIE:
            shares[aggregate.query.target][aggregate.query.subject[0]] = aggregate.low
    labels = {}
    for name, own in sorted(shares.items()):
        rows = graph.rows_of(list(own))
        order = np.argsort(rows)[np.sum(rows < 0) :]
        probabilities = np.array(list(own.values()), np.float32)[order]
        labels[name] = Labels(rows[order, None], probabilities, np.full(len(order), ANSWER, np.int8))
    return labels
