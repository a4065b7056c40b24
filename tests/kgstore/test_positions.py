import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from kgstore.graph import positions

IDS = st.integers(0, 300).map(str)


@given(st.lists(st.none() | IDS, max_size=8), st.lists(IDS, unique=True, max_size=200), st.booleans())
def test_each_id_is_found_where_it_stands(wanted, among, padded):
    among = among + [f"other{number}" for number in range(200 * padded)]
    expected = [among.index(each) if each in among else -1 for each in wanted]
    assert positions(wanted, pa.array(among, pa.string())).tolist() == expected
