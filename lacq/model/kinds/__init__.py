"""The kinds of question that the model can ask and learn from. A new one is a `QuestionKind` listed here."""

from lacq.model.kinds.base import QuestionKind
from lacq.model.kinds.objects import Objects
from lacq.model.kinds.precision import Precision
from lacq.model.kinds.recall import Recall
from lacq.model.kinds.similarity import Similarity
from lacq.questions.objects import ObjectQuery
from lacq.questions.query import Query
from lacq.questions.rules import PrecisionQuery, RecallQuery
from lacq.questions.similarity import SimilarityQuery

# Corrections are made in this order, so that a rule stated as "always" has the last word.
KINDS: dict[type[Query], type[QuestionKind]] = {
    RecallQuery: Recall,
    SimilarityQuery: Similarity,
    ObjectQuery: Objects,
    PrecisionQuery: Precision,
}
