"""Which recall questions an earlier answer settles, or makes a near repeat."""

from kgstore.rules.concepts import SETTINGS, by_concept, setting_of
from kgstore.rules.nouns import vocabulary
from kgstore.rules.rule import Body, Kind
from lacq.questions.common_sense import COLOURS, MATERIALS
from lacq.questions.rules import LEVELS

_ALWAYS, _USUALLY, _RARELY, _NEVER = LEVELS[0].low, LEVELS[1].low, LEVELS[3].high, LEVELS[4].high

# One question of each group is enough, whatever its answer.
_REPEATS = [
    set(SETTINGS),
    {"wood", "wooden"},
    {"gray", "grey"},
    *({f"has {part}" for part in vocabulary(parts)} for parts in ("head face eye ear nose mouth", "hand arm finger")),
    *({f"has {part}" for part in vocabulary(parts)} for parts in ("leg foot paw", "hair fur")),
]
# Mostly being one of these rules out the others.
_EXCLUSIVE = [COLOURS, MATERIALS]
_LOOSER = {"near": {"next_to", "on", "in", "part_of", "has", "worn_by", "held_by"}, "on": {"worn_by"}}


def is_implied(body: Body, earlier: Body, low: float, high: float) -> bool:
    """Whether it is idle to ask how often a class satisfies `body`, after this answer about `earlier`."""
    if (high <= _NEVER and {*body} >= {*earlier}) or (low >= _ALWAYS and {*body} <= {*earlier}):
        return True
    new, old = _idea(body), _idea(earlier)
    if new is None or old is None:
        return False
    (word, concept), (old_word, old_concept) = new, old
    topics = {" ".join(filter(None, idea)) for idea in (new, old)}
    if new == old and body[0].variables == earlier[0].variables:
        return True
    if len(topics) == 2 and any(topics <= group for group in _REPEATS + _EXCLUSIVE * (low >= _USUALLY)):
        return True
    if concept and concept == old_concept:  # "usually on a road" says where it is; "rarely near one", where it is not
        return (low >= _USUALLY and old_word != "near") or (high <= _RARELY and word in _LOOSER.get(old_word, ()))
    if old_word in SETTINGS:
        here = SETTINGS[old_word]
        elsewhere = frozenset().union(*SETTINGS.values()) - here
        return (high <= _NEVER and concept in here) or (low >= _ALWAYS and concept in elsewhere)
    return word in SETTINGS and low >= _ALWAYS and any(old_concept in signs for signs in SETTINGS.values())


def _idea(body: Body) -> tuple[str, str] | None:
    """A body of one idea as its word and the concept that it links to, if any: ("on", "person"), ("red", "")."""
    first, last = body[0], body[-1]
    if len(body) == 1 and first.kind in (Kind.EVERYDAY, Kind.ATTRIBUTE) and first.variables == (0,):
        return first.name, ""
    if (
        len(body) != 2
        or first.kind not in (Kind.EVERYDAY, Kind.RELATION)
        or (last.kind, last.variables) != (Kind.CLASS, (1,))
    ):
        return None
    setting = setting_of(last.names) if first.name == "near" else None
    return (setting, "") if setting else (first.name, " or ".join(by_concept(last.names)))
