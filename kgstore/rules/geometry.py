"""The `box_` predicates.

Each test is written once, with operators that both NumPy arrays and Cypher expressions
implement. None uses negation, so a missing box (NaN or null) fails it on either side.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any


@dataclass(frozen=True)
class Box:
    """Boxes and the sizes of their images, as arrays or as expressions."""

    x: Any
    y: Any
    w: Any
    h: Any
    image_width: Any = None  # no test on two boxes reads the image's size
    image_height: Any = None

    @cached_property
    def right(self) -> Any:
        return self.x + self.w

    @cached_property
    def bottom(self) -> Any:
        return self.y + self.h

    @cached_property
    def middle(self) -> Any:
        return self.y + self.h * 0.5

    @cached_property
    def centre(self) -> Any:
        return self.x + self.w * 0.5

    @cached_property
    def area(self) -> Any:
        return self.w * self.h

    @cached_property
    def image_area(self) -> Any:
        return self.image_width * self.image_height


@dataclass(frozen=True)
class BoxPredicate:
    """A test on one box or on two of the same image. Without a test, every pair of one image passes."""

    arity: int
    test: Callable[..., Any] | None
    symmetric: bool = False
    refines: str | None = None  # a predicate that holds wherever this one does


def reach(a: Box) -> tuple[Any, Any, Any, Any]:
    """The left, top, right and bottom of a margin round a box. Boxes whose margins are apart pass no test below."""
    return a.centre - a.w * 0.81, a.middle - a.h * 0.66, a.centre + a.w * 0.81, a.middle + a.h * 0.66


def _in_part(part: Callable[[Box, Box], Any]) -> BoxPredicate:
    return BoxPredicate(2, lambda a, b: _inside(a, b) & part(a, b), refines="box_inside")


def _inside(a: Box, b: Box) -> Any:
    slack_x, slack_y = a.w * 0.15, a.h * 0.15
    across = (a.x + slack_x >= b.x) & (a.right - slack_x <= b.right)
    down = (a.y + slack_y >= b.y) & (a.bottom - slack_y <= b.bottom)
    return across & down & (a.area < b.area * 0.6)


def _matches(a: Box, b: Box) -> Any:
    across = abs(a.x - b.x) + abs(a.right - b.right) < (a.w + b.w) * 0.15
    return across & (abs(a.y - b.y) + abs(a.bottom - b.bottom) < (a.h + b.h) * 0.15)


def _beside(a: Box, b: Box) -> Any:
    gap, span = abs(a.centre - b.centre), a.w + b.w
    return (gap > span * 0.35) & (gap < span * 0.8) & (abs(a.middle - b.middle) < (a.h + b.h) * 0.25)


def _above(a: Box, b: Box) -> Any:
    touching = abs(a.bottom - b.y) < (a.h + b.h) * 0.15
    return touching & (a.middle < b.y) & (abs(a.centre - b.centre) < (a.w + b.w) * 0.35)


BOX_PREDICATES: dict[str, BoxPredicate] = {
    "box_wide": BoxPredicate(1, lambda a: a.w > a.h * 1.5),
    "box_lying": BoxPredicate(1, lambda a: a.w > a.h),
    "box_square": BoxPredicate(1, lambda a: (a.w <= a.h * 1.5) & (a.h <= a.w * 1.5)),
    "box_tall": BoxPredicate(1, lambda a: a.h > a.w * 1.5),
    "box_tiny": BoxPredicate(1, lambda a: a.area < a.image_area * 0.003),
    "box_small": BoxPredicate(1, lambda a: a.area < a.image_area * 0.02),
    "box_medium": BoxPredicate(1, lambda a: (a.area >= a.image_area * 0.02) & (a.area <= a.image_area * 0.12)),
    "box_large": BoxPredicate(1, lambda a: a.area > a.image_area * 0.12),
    "box_high": BoxPredicate(1, lambda a: a.middle * 3.0 < a.image_height),
    "box_level": BoxPredicate(1, lambda a: abs(a.middle * 2.0 - a.image_height) * 3.0 <= a.image_height),
    "box_low": BoxPredicate(1, lambda a: a.middle * 1.5 > a.image_height),
    "box_same_image": BoxPredicate(2, None, symmetric=True),
    "box_matches": BoxPredicate(2, _matches, symmetric=True),
    "box_beside": BoxPredicate(2, _beside, symmetric=True),
    "box_above": BoxPredicate(2, _above),
    "box_inside": BoxPredicate(2, _inside),
    "box_in_top": _in_part(lambda a, b: (a.middle - b.y) * 3.0 < b.h),
    "box_in_middle": _in_part(lambda a, b: abs(a.middle - b.middle) * 6.0 <= b.h),
    "box_in_bottom": _in_part(lambda a, b: (b.bottom - a.middle) * 3.0 < b.h),
}
