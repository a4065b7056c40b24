"""What to call the two ends of a relation in a question."""

import re

from kgstore.rules import phrases
from kgstore.rules.nouns import vocabulary

_MUTUAL = vocabulary("adjacent_to alongside beside by close_to far_from near next_to opposite same_as touching")
_WITHOUT_AGENT_NOUN = vocabulary("being containing covering crossing facing following having surrounding touching")


def roles(relation: str) -> tuple[str, str]:
    """The wearer and the thing being worn. A relation that is no single verb has the first and the second."""
    active, passive = phrases.relation(relation)
    is_verb = re.fullmatch("[a-z]+ing", active.words) and passive.words.endswith(" by")
    if not is_verb or active.words in _WITHOUT_AGENT_NOUN:
        return "the first", "the second"
    stem = re.sub(r"(?<=..[^aeiou])y$", "i", active.words.removesuffix("ing"))
    return f"the {stem}er", f"the thing being {passive.words.removesuffix(' by')}"


def is_mutual(relation: str) -> bool:
    """Whether the words mean the same both ways round, as "next to" does."""
    return phrases.relation(relation)[0].words in _MUTUAL
