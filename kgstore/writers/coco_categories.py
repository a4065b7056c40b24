"""The categories of one COCO file: the user's own as they were, then new ones after the highest id."""

from collections.abc import Sequence

import msgspec
import pyarrow as pa

from kgstore.readers.columns import as_id
from kgstore.source_records import COCO, SourceHeader
from kgstore.writers.labelling import Labelling

_Fields = dict[str, msgspec.Raw]


class _Listed(msgspec.Struct):
    categories: list[_Fields] = []


class Categories:
    """Maps names, or None for `(unnamed)`, to ids. An export's files share `new_ids`, so a new class has one id."""

    def __init__(
        self, labelling: Labelling, classes: pa.Array, headers: Sequence[SourceHeader], new_ids: dict[str | None, int]
    ) -> None:
        numbers = (key for each in labelling.records.headers if each.format == COCO for key in each.classes)
        self._highest = max((int(key) for key in numbers if key.isascii() and key.isdigit()), default=0)
        self._new_ids = new_ids
        self._own = headers[0].classes if headers else {}
        self._listed: list[_Fields] = []
        self._ids: dict[str | None, bytes] = {}
        for header in headers:
            for fields in msgspec.json.decode(header.text, type=_Listed).categories:
                name = header.classes.get(as_id(msgspec.json.decode(fields["id"])) or "")
                if header is headers[0]:  # of two with one name, Roboflow's first is a parent that no box has
                    self._listed.append(fields)
                    self._ids[name] = bytes(fields["id"])
                elif name not in self._ids:
                    self._add(name, fields)
        for name in labelling.classes if headers else classes.to_pylist():
            self.id_of(name)

    def id_of(self, name: str | None) -> bytes:
        """A class's category id, as JSON. A new class is added."""
        if name not in self._ids:
            fields = {"name": "(unnamed)", "lacq_unnamed": True} if name is None else {"id": 0, "name": name}
            self._add(name, msgspec.json.decode(msgspec.json.encode(fields), type=_Fields))
        return self._ids[name]

    def means(self, category: object, name: str | None) -> bool:
        """Whether an annotation's `category_id` stands for this name here."""
        return name is None if category is None else self._own.get(as_id(category) or "", False) == name

    def listed(self) -> pa.Array:
        """Each category as JSON. Call it after the annotations are written, since they may add some."""
        return pa.array(map(msgspec.json.encode, self._listed), pa.string())

    def _add(self, name: str | None, fields: _Fields) -> None:
        self._ids[name] = b"%d" % self._new_ids.setdefault(name, self._highest + len(self._new_ids) + 1)
        self._listed.append(fields | {"id": msgspec.Raw(self._ids[name])})
