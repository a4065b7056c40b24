"""A sheet's columns as text, ids or numbers, however a spreadsheet has saved them."""

import pyarrow as pa
import pyarrow.compute as pc

from kgstore.comparing import mask
from kgstore.readers.columns import first_failure
from kgstore.readers.source import File

MISSING_NUMBERS = pa.array(["na", "n/a", "#n/a", "nan", "null", "none", "-"])


def texts_in(file: File, sheet: pa.Table, name: str) -> pa.ChunkedArray:
    return cast_column(file, sheet, name, sheet[name], pa.string())


def ids_in(file: File, sheet: pa.Table, name: str) -> pa.ChunkedArray:
    """A column of whole numbers is the same ids whether it was saved as 7 or as 7.0."""
    if pa.types.is_floating(sheet[name].type):
        return cast_column(file, sheet, name, sheet[name], pa.int64()).cast(pa.string())
    ids = texts_in(file, sheet, name)
    if not pc.any(pc.match_substring(ids, ".")).as_py():
        return ids
    is_rounded = mask(pc.match_substring_regex(ids, r"^\d\.\d+E\+\d+$"))
    if is_rounded.any():
        row = int(is_rounded.argmax())
        raise file.error(f"{place_of(sheet, row)}: a spreadsheet has rounded this {name}; format the column as text")
    is_whole = pc.all(pc.match_substring_regex(ids, r"^\d+(\.0+)?$")).as_py()
    return pc.replace_substring_regex(ids, r"\.0+$", "") if is_whole else ids


def numbers_in(file: File, sheet: pa.Table, names: list[str]) -> list[pa.ChunkedArray]:
    try:
        columns = [sheet[name].cast(pa.float64(), safe=False) for name in names]
    except pa.ArrowException:
        columns = _parsed_with_decimal_commas(file, sheet, names)
    return [pc.if_else(pc.is_nan(column), None, column) for column in columns]


def _parsed_with_decimal_commas(file: File, sheet: pa.Table, names: list[str]) -> list[pa.ChunkedArray]:
    """Numbers from text with decimal commas. They are refused if every comma could as well separate thousands."""
    texts = {name: texts_in(file, sheet, name) for name in names}
    has_comma = {name: mask(pc.match_substring(column, ",")) for name, column in texts.items()}
    could_group = {name: mask(pc.match_substring_regex(texts[name], r"^-?[1-9]\d{0,2},\d{3}$")) for name in names}
    if not any((has_comma[name] & ~could_group[name]).any() for name in names):
        for name in names:
            if could_group[name].any():
                row = int(could_group[name].argmax())
                raise file.error(
                    f"{place_of(sheet, row)}: the comma in {name} {texts[name][row]} may mark decimals or thousands; "
                    "save the numbers without thousands separators and with a decimal point"
                )
    numbers = []
    for name, column in texts.items():
        is_grouped = mask(pc.match_substring_regex(column, r"^-?[1-9]\d{0,2}\.\d{3}$"))
        if is_grouped.any() and any(commas.any() for commas in has_comma.values()):
            row = int(is_grouped.argmax())
            raise file.error(
                f"{place_of(sheet, row)}: beside decimal commas, the point in {name} {column[row]} may mark thousands; "
                "save the numbers without thousands separators"
            )
        column = pc.if_else(pc.is_in(pc.utf8_lower(column), MISSING_NUMBERS), None, column)
        numbers.append(cast_column(file, sheet, name, pc.replace_substring(column, ",", "."), pa.float64()))
    return numbers


def cast_column(file: File, sheet: pa.Table, name: str, column: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray:
    try:
        return column.cast(kind)
    except pa.ArrowInvalid as error:
        row = first_failure(column, kind)
        expected = {pa.float64(): "a number", pa.int64(): "a whole number"}.get(kind, "text")
        raise file.error(f"{place_of(sheet, row)}: {name} is {sheet[name][row].as_py()!r}, not {expected}") from error
    except pa.ArrowException as error:
        raise file.error(f"the column {name} cannot hold values of type {column.type}") from error


def place_of(sheet: pa.Table, row: int) -> str:
    object_id = sheet["object_id"][row].as_py()
    return f"row {row + 1:,} under the header" + (f" (object {object_id!r})" if object_id is not None else "")
