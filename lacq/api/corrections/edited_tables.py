"""The differences between a table of labels and the export that it was made from."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgstore.comparing import among, mask
from kgstore.errors import InputError
from kgstore.graph import Floats, Rows, positions
from lacq.api.corrections.edits import Deleted, Edits, keys_of
from lacq.api.export_history import MIN_RECORDED, PastExport
from lacq.core.metrics import LABEL_THRESHOLD
from lacq.workspace.revisions import Revision, moved_ids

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


def refuse_outdated_list(rows: pa.Table, exports: Iterable[PastExport], revisions: Sequence[Revision]) -> None:
    """A list's ids are taken as they are now, which is wrong if it was cut from an export that had other ones."""
    for export in exports:
        doubtful = _with_ids(rows, moved_ids(revisions[export.settings.revisions :]))
        if len(doubtful) and len(doubtful := doubtful.filter(among(keys_of(doubtful), keys_of(export.labels)))):
            raise InputError(
                f"{doubtful['id'][0].as_py()!r} may come from an export that was made before an ingest changed the ids;"
                " keep the export's probability column, or give present ids with --yes and --no"
            )


def closest(
    rows: pa.Table, exports: Iterable[PastExport], revisions: Sequence[Revision], in_place: PastExport | None
) -> PastExport:
    """The export with the fewest differences. Probabilities tell apart those that have the same labels.

    Where they cannot, and an id meant another box in each, only the export that was written `in_place` of the file can.
    """
    keys, now = keys_of(rows), rows["probability"].to_numpy()

    def distance(export: PastExport) -> tuple[int, float]:
        at, before = _matched(keys, export.labels)
        gaps = np.abs(now - before)
        unmatched = np.sum(at < 0) + len(export.labels) - len(np.unique(at[at >= 0]))
        return -int(np.sum((gaps < _LAST_DIGITS) & (now > 0) & (now < 1))), unmatched + float(np.nansum(gaps))

    ranked = [(distance(export), replace(export)) for export in exports]  # the copy holds no labels
    ranked.sort(key=lambda entry: entry[0])
    alike = [export for (matches, _), export in ranked if matches == ranked[0][0][0]]
    ages = [export.settings.revisions for export in alike]
    if not len(doubtful := _with_ids(rows, moved_ids(revisions[min(ages) : max(ages)]))):
        return alike[0]
    if in_place in alike:
        return in_place
    raise InputError(
        f"an ingest gave {doubtful['id'][0].as_py()!r} to another box, and this could be an export from before or after"
        " that; put it back where lacq wrote it, or export again with -o and edit that file in place"
    )


def differences(rows: pa.Table, export: PastExport, deleted: Deleted, revisions: Sequence[Revision]) -> Edits:
    """Under the ids that the objects have now."""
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
    later = revisions[export.settings.revisions :]
    _refuse_doubtful_additions(named.filter(is_said), export.labels, later)
    edits.follow(later)
    return edits


def _refuse_doubtful_additions(rows: pa.Table, written: pa.Table, later: Sequence[Revision]) -> None:
    """An id that the export did not have may have been looked up before the ingest, or after it."""
    moved = _with_ids(rows, moved_ids(later))
    is_added = positions(keys_of(moved, with_class=False), keys_of(written, with_class=False)) < 0
    if is_added.any():
        first = moved["id"][int(is_added.argmax())].as_py()
        raise InputError(
            f"an ingest has changed the ids since this export, so the row for {first!r}"
            " could mean either of two boxes; remove it, and give the present id with --yes or --no"
        )


def _with_ids(rows: pa.Table, ids: set[str]) -> pa.Table:
    wanted = pa.array(ids, pa.string())
    return rows.filter(among(rows["id"], wanted) | among(rows["other_id"], wanted))


def _matched(keys: pa.Array, written: pa.Table) -> tuple[Rows, Floats]:
    """Each label's row in an export and its probability there, or -1 and NaN."""
    at = positions(keys, keys_of(written))
    return at, np.append(written["probability"].to_numpy(), np.nan)[at]
