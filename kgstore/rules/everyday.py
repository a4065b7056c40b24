"""The `@` predicates: one idea in a person's words, which holds where any of several box tests or edges does.

Stored answers refer to these by name, so changing a definition changes what those answers cover.
"""

from dataclasses import dataclass

from kgstore.rules.nouns import vocabulary


@dataclass(frozen=True)
class EverydayPredicate:
    """The box predicates and relations that imply it: from its first object to its second, or `_back`."""

    boxes: tuple[str, ...] = ()
    boxes_back: tuple[str, ...] = ()
    edges: frozenset[str] = frozenset()
    edges_back: frozenset[str] = frozenset()


_OF = vocabulary("of part_of")
_HAS = vocabulary("has have")
_ON = vocabulary("""
    on on_top_of on_the_top_of on_the_side_of on_the_front_of on_the_back_of riding ride riding_on sitting_on sit_on
    standing_on stand_on lying_on walking_on hanging_on parked_on
""")
_IN = vocabulary("in inside flying_in standing_in sitting_in lying_in walking_in floating_in swimming_in")
_BESIDE = vocabulary("next_to beside by near")

EVERYDAY_PREDICATES: dict[str, EverydayPredicate] = {
    "near": EverydayPredicate(("box_same_image",)),
    "next_to": EverydayPredicate(("box_beside",), edges=_BESIDE, edges_back=_BESIDE),
    "on": EverydayPredicate(("box_inside", "box_above"), edges=_ON),
    "in": EverydayPredicate(("box_inside",), edges=_IN),
    "part_of": EverydayPredicate(("box_inside",), edges=_OF, edges_back=_HAS),
    "has": EverydayPredicate(boxes_back=("box_inside",), edges=_HAS, edges_back=_OF | {"on"}),
    # Boxes cannot tell what is worn or held from a part of the body.
    "worn_by": EverydayPredicate(edges=vocabulary("worn_by"), edges_back=vocabulary("wearing wears wear")),
    "held_by": EverydayPredicate(edges_back=vocabulary("holding holds hold carrying carry")),
}
