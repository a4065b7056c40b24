from unittest import mock

import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from kgstore import comparing
from kgstore.graph import positions

IDS = st.integers(0, 300).map(str)


@given(st.lists(st.none() | IDS, max_size=8), st.lists(IDS, unique=True, max_size=200), st.booleans())
def test_each_id_is_found_where_it_stands(wanted, among, padded):
    among = among + [f"other{number}" for number in range(200 * padded)]
    expected = [among.index(each) if each in among else -1 for each in wanted]
    assert positions(wanted, pa.array(among, pa.string())).tolist() == expected


@given(st.lists(st.none() | IDS, max_size=60), st.lists(IDS, unique=True, max_size=200), st.booleans())
def test_looking_nearby_finds_the_same_in_any_order(wanted, among, ordered):
    if ordered:
        wanted, among = sorted(wanted + among[::2], key=str), sorted(among)
    columns = [pa.chunked_array([ids[:5], [], ids[5:]], pa.string()) for ids in (wanted, among)]
    with mock.patch.multiple(comparing, _BLOCK=4, _MARGIN=2):
        assert comparing.nearby_positions(*columns).tolist() == positions(*columns).tolist()
