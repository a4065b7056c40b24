import pytest

from kgstore.errors import InputError
from kgstore.readers.name_lists import read_names
from kgstore.readers.source import File


@pytest.mark.parametrize(
    "text",
    ['sky\nsign, "stop"\n', '"sky"\r\n""\r\n"sign, ""stop"""', 'sky,,\n,,\n"sign, ""stop""",,', 'sky;\nsign, "stop";'],
)
def test_a_column_saved_by_a_spreadsheet_gives_the_same_names(text, tmp_path):
    (tmp_path / "names").write_text(text)
    assert read_names(File.at(tmp_path / "names")) == ["sky", 'sign, "stop"']


def test_empty_cells_alone_are_refused(tmp_path):
    (tmp_path / "names").write_text(',,\n""\n')
    with pytest.raises(InputError, match="names: the file is empty"):
        read_names(File.at(tmp_path / "names"))
