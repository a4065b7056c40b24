"""Comparing the output of two fits. The order of a sum, and so a probability's last digit, depends on the processor."""

import re

import pytest

_NUMBER = re.compile(r"(?<![\w.-])\d+(?:\.\d+)?(?:e-\d+)?(?![\w.-])")


class Close:
    """Equal to another if their texts have the same lines, in any order, and decimals that agree to four digits."""

    def __init__(self, text):
        self._lines, self._decimals = zip(*sorted(map(_split, text.splitlines() or [""])), strict=True)

    def __eq__(self, other):
        own, others = ([number for line in each._decimals for number in line] for each in (self, other))
        return self._lines == other._lines and own == pytest.approx(others, rel=1e-4, abs=1e-7)

    def __repr__(self):
        return repr(list(zip(self._lines, self._decimals, strict=True)))


def _split(line):
    decimals = [float(number) for number in _NUMBER.findall(line) if not number.isdecimal()]
    return _NUMBER.sub(lambda number: number[0] if number[0].isdecimal() else "#", line), decimals
