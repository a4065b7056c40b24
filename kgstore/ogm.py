"""py2neo's object models for classes, rules and answers, for reading a workspace's Neo4j graph in a notebook.

py2neo is at end of life. It is an optional extra, and nothing else in lacq imports this module.
"""

from typing import Any

from py2neo import Graph
from py2neo.ogm import Model, Property, RelatedFrom, RelatedTo


class Class(Model):  # type: ignore[misc]
    """A known or a taught class. A taught relation is one too, with an `arity` of 2."""

    __primarykey__ = "lacq_key"

    lacq_key, workspace, name, arity, simulated = (Property() for _ in range(5))

    rules = RelatedFrom("Rule", "DEFINES")
    used_by = RelatedFrom("Rule", "USES")
    answers = RelatedFrom("Answer", "ABOUT")  # those about objects and likenesses; a rule holds its own
    resembles = RelatedTo("Class", "RESEMBLES")


class Rule(Model):  # type: ignore[misc]
    """It defines its class for as long as it is in force."""

    __primarykey__ = "lacq_key"

    lacq_key, workspace, head, text, question, coverage, precision = (Property() for _ in range(7))

    defines = RelatedTo(Class, "DEFINES")
    uses = RelatedTo(Class, "USES")
    answers = RelatedFrom("Answer", "ANSWERS")


class Answer(Model):  # type: ignore[misc]
    """One that was undone stays, marked as `withdrawn`."""

    __primarykey__ = "lacq_key"

    lacq_key, workspace, number, target, kind, text, value, low, high = (Property() for _ in range(9))
    by, source, at, seconds, withdrawn = (Property() for _ in range(5))

    rules = RelatedTo(Rule, "ANSWERS")
    classes = RelatedTo(Class, "ABOUT")


def select(graph: Graph, model: type[Model], workspace_id: str, **properties: object) -> Any:
    """py2neo's match of one workspace's nodes, since a server may hold several workspaces."""
    return model.match(graph).where(workspace=workspace_id, **properties)
