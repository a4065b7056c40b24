import pytest

from kgstore.errors import InputError
from kgstore.rules.rule import Atom, Kind
from lacq.core.pattern_files import bodies_from_json, bodies_to_json, load_patterns, save_patterns
from tests.kgstore.strategies import HOSTILE
from tests.rulelearn.planted import planted


def test_a_table_round_trips(tmp_path):
    _, patterns, _ = planted(1, 0, images=30)
    save_patterns(patterns, tmp_path / "table")
    loaded = load_patterns(tmp_path / "table")
    assert loaded.bodies == patterns.bodies
    assert (loaded.matrix != patterns.matrix).nnz == 0


def test_hostile_names_round_trip():
    bodies = tuple((Atom(Kind.RELATION, name, (1, 0)),) for name in HOSTILE)
    loaded = bodies_from_json(bodies_to_json(bodies))
    assert loaded == bodies
    assert loaded[0][0].kind is Kind.RELATION


@pytest.mark.parametrize("kept", [0, 3, 500])
def test_a_cut_off_file_is_refused_by_name(tmp_path, kept):
    path = tmp_path / "table"
    save_patterns(planted(1, 0, images=3)[1], path)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(InputError, match="table is not a readable"):
        load_patterns(path)
