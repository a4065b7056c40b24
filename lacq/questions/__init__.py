"""The kinds of question. A new kind is a `Query` subclass listed here."""

from functools import lru_cache

from kgstore.records import Answer
from lacq.core.query import Kinds, Query
from lacq.questions.objects import ObjectQuery
from lacq.questions.rules import PrecisionQuery, RecallQuery
from lacq.questions.similarity import SimilarityQuery

ALL_KINDS: Kinds = (PrecisionQuery, RecallQuery, SimilarityQuery, ObjectQuery)
BY_KIND = {query.kind: query for query in ALL_KINDS}

MIXES: dict[str, Kinds] = {
    "rules": (PrecisionQuery, RecallQuery),
    "similarity": (SimilarityQuery,),
    "objects": (ObjectQuery,),
    "auto": ALL_KINDS,
}


@lru_cache(maxsize=1 << 16)  # the loop rereads every answer at each step, and parsing rules is the cost
def query_of(answer: Answer) -> Query:
    """The query that a stored answer replies to."""
    return BY_KIND[answer.kind].about(answer.target, answer.subject)
