"""What a file says beyond the export that it was made from."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from kgstore.comparing import Column, among, mask
from kgstore.errors import InputError
from kgstore.graph import Graph, Mask
from lacq.questions.objects import ObjectQuery
from lacq.workspace.revisions import Revision, followed

Deleted = Literal["no", "ignore"] | None
"""What a deleted label means. None is "no", unless so many are gone that the file may only be a part."""

_FEW = 10


@dataclass
class Edits:
    answers: dict[ObjectQuery, bool] = field(default_factory=dict)
    left_out: Counter[str] = field(default_factory=Counter)  # changes that no answer can hold, by reason

    def add(self, labels: pa.Table, is_yes: bool) -> None:
        """`labels` has the columns `class`, `id` and `other_id`."""
        for name, *ids in zip(*(labels[key].to_pylist() for key in ("class", "id", "other_id")), strict=True):
            self.say(ObjectQuery(name, tuple(each for each in ids if each is not None)), is_yes)

    def say(self, query: ObjectQuery, is_yes: bool) -> None:
        if self.answers.setdefault(query, is_yes) != is_yes:
            raise InputError(f"{':'.join(query.ids)!r} has both a yes and a no for {query.target!r}")

    def follow(self, revisions: Sequence[Revision]) -> None:
        """Put each answer under the ids that its boxes have after the revisions."""
        earlier, self.answers = self.answers, {}
        for query, is_yes in earlier.items():
            if ids := followed(query.ids, revisions):
                self.say(replace(query, ids=ids), is_yes)
            else:
                self.left_out["edits to boxes that an ingest has removed since"] += 1

    def leave_out_images(self, graph: Graph, image_ids: pa.Array, reason: str) -> None:
        rows = graph.rows_of([query.ids[0] for query in self.answers])
        is_left_out = among(graph.image_ids, image_ids)[graph.image_of[rows]] & (rows >= 0)
        self.left_out[reason] += int(is_left_out.sum())
        self.answers = dict(compress(self.answers.items(), ~is_left_out))

    def add_deleted(self, written: pa.Table, is_deleted: Mask, deleted: Deleted) -> None:
        """`written` also has a `source`, since a filter often keeps only the guesses."""
        if deleted == "ignore":
            self.left_out["deleted labels"] += int(is_deleted.sum())
            return
        is_guess = mask(pc.equal(written["source"], "model"))
        groups = pa.table({"class": written["class"], "guess": is_guess, "gone": is_deleted}).group_by(
            ["class", "guess"], use_threads=False
        )
        for group in groups.aggregate([("gone", "sum"), ("gone", "count")]).to_pylist() if deleted is None else ():
            gone, total = group["gone_sum"], group["gone_count"]
            if gone >= _FEW and 2 * gone > total:
                kind = "guessed" if group["guess"] else "given"
                raise InputError(
                    f"{gone:,} of the {total:,} {kind} labels of {group['class']!r} are gone; give `--deleted no`"
                    " if they were wrong, or `--deleted ignore` if this is only a part of the export"
                )
        self.add(written.filter(is_deleted), is_yes=False)


def keys_of(labels: pa.Table, *, with_class: bool = True) -> Column:
    """One text for each label, to compare by."""
    parts = [labels["id"], labels["other_id"], *[labels["class"]] * with_class]
    return pc.binary_join_element_wise(*parts, "\0", null_handling="replace").combine_chunks()
