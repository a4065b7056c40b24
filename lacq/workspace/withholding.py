"""Which names an ingest leaves known. None stands for all of them."""

from collections.abc import Collection, Mapping, Sequence
from os import PathLike
from pathlib import Path

from kgstore.errors import InputError, did_you_mean
from kgstore.readers.name_lists import read_names
from kgstore.readers.source import existing_file

Known = tuple[str, ...] | None


def chosen(choice: str | PathLike[str], names: Sequence[str], synonyms: Mapping[str, str]) -> Known:
    """Read `top:N`, `all` or a file's path. `names` come most frequent first."""
    if choice == "all":
        return None
    if isinstance(choice, str) and choice.startswith("top:"):
        count = choice.removeprefix("top:")
        if not count.isdecimal():
            raise InputError(f"--known {choice}: N in top:N is a whole number, such as top:50")
        return tuple(names[: int(count)])
    if not Path(choice).exists():
        raise InputError(f"--known {choice}: no such file; give top:N, all, or a file with one name a line")
    file = existing_file(Path(choice))
    present = set(names)
    spellings = (name if name in present else name.replace("+", " ") for name in read_names(file))  # as AwA writes
    listed = tuple(dict.fromkeys(synonyms.get(name, name) for name in spellings))
    if present.isdisjoint(listed):
        raise file.error(f"no object has any of these names, such as {listed[0]!r}{did_you_mean(listed[0], names)}")
    return listed


def carried_over(known: Known, before: Collection[str], names: Sequence[str], synonyms: Mapping[str, str]) -> Known:
    """The workspace's choice, after a later file. Where it withheld nothing, it still withholds nothing."""
    if known is None:
        return None
    kept = [synonyms.get(name, name) for name in known]
    return tuple(dict.fromkeys([*kept, *names] if set(kept).issuperset(before) else kept))
