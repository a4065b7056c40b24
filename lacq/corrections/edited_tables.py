"""The differences between a table of labels and the export that it was made from."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgstore.comparing import mask
from kgstore.graph import Floats, Rows, positions
from lacq.corrections.edits import Deleted, Edits, keys_of
from lacq.output.history import MIN_RECORDED, PastExport
from lacq.simulating.scoring import LABEL_THRESHOLD

FORMATS = ("csv", "jsonl")
_ROUNDING = 0.0501  # a spreadsheet may save 0.95 as 1.0
_LAST_DIGITS = 1e-6


def listed_answers(rows: pa.Table) -> Edits:
    """A list without probabilities is no export. Its rows are members, unless it has answers."""
    edits, is_answered = Edits(), mask(rows["answer"].is_valid())
    is_named = mask(rows["class"].is_valid())
    is_used = is_named & (is_answered | (not is_answered.any()))
    edits.left_out["rows without a class or an answer"] += int(np.sum(~is_used))
    is_yes = mask(rows["answer"].fill_null(True))
    edits.add(rows.filter(is_used & is_yes), is_yes=True)
    edits.add(rows.filter(is_used & ~is_yes), is_yes=False)
    return edits


def closest(rows: pa.Table, exports: Iterable[PastExport]) -> PastExport:
    """The export with the fewest differences. Probabilities tell apart those that have the same labels."""
    keys, now = keys_of(rows), rows["probability"].to_numpy()

    def distance(export: PastExport) -> tuple[int, float]:
        at, before = _matched(keys, export.labels)
        gaps = np.abs(now - before)
        unmatched = np.sum(at < 0) + len(export.labels) - len(np.unique(at[at >= 0]))
        return -int(np.sum((gaps < _LAST_DIGITS) & (now > 0) & (now < 1))), unmatched + float(np.nansum(gaps))

    return min(exports, key=distance)


def differences(rows: pa.Table, export: PastExport, deleted: Deleted) -> Edits:
    named = rows.filter(rows["class"].is_valid())
    keys, written, now = keys_of(named), export.labels, named["probability"].to_numpy()
    at, before = _matched(keys, written)
    is_unrecorded = (now < MIN_RECORDED) & (export.settings.min_probability < MIN_RECORDED)
    is_new = (at < 0) & ~is_unrecorded
    crosses = (now >= LABEL_THRESHOLD) != (before >= LABEL_THRESHOLD)
    is_changed = (np.abs(now - before) > _ROUNDING) & (crosses | (now == 0) | (now == 1))
    is_answered = mask(named["answer"].is_valid())
    is_yes = np.where(is_answered, mask(named["answer"]), np.where(is_new, now != 0, now >= LABEL_THRESHOLD))
    is_said = is_answered | is_new | is_changed
    edits = Edits()
    edits.left_out["changed probabilities that stay on their side of 0.5, and are neither 0 nor 1"] += int(
        np.sum((np.abs(now - before) > _ROUNDING) & ~is_said)
    )
    edits.add(named.filter(is_said & is_yes), is_yes=True)
    edits.add(named.filter(is_said & ~is_yes), is_yes=False)
    written = written.filter(pc.greater_equal(written["probability"], LABEL_THRESHOLD))
    is_gone = positions(keys_of(written), keys) < 0
    relabelled = named.filter(is_new)
    is_relabelled = positions(keys_of(written, with_class=False), keys_of(relabelled, with_class=False)) >= 0
    edits.add(written.filter(is_gone & is_relabelled), is_yes=False)
    edits.add_deleted(written, is_gone & ~is_relabelled, deleted)
    return edits


def _matched(keys: pa.Array, written: pa.Table) -> tuple[Rows, Floats]:
    """Each label's row in an export and its probability there, or -1 and NaN."""
    at = positions(keys, keys_of(written))
    return at, np.append(written["probability"].to_numpy(), np.nan)[at]
