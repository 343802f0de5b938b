import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from mmrotate_falsealarm.formats.scan import scan

words = st.one_of(
    st.from_regex(r'-?[0-9]{0,9}\.?[0-9]{0,12}', fullmatch=True),
    st.floats().map(repr),
    st.text('0123456789.-+e舰', max_size=4),
)
lines = st.one_of(
    st.tuples(st.sampled_from(['a', 'ab', 'ac', '舰', '7']), words, words).map(' \t'.join),
    st.lists(st.just('1'), max_size=4).map(' '.join),
)


@settings(max_examples=600)
@given(st.lists(lines, max_size=4))
def test_scanning_equals_split_and_float_bit_for_bit(lines):
    scanned = scan('\n'.join(lines), 2)
    try:
        rows = [(name, float(a), float(b)) for name, a, b in filter(None, map(str.split, lines))]
    except ValueError:
        assert scanned is None
    else:
        assert np.repeat(scanned.names, scanned.repeats).tolist() == [row[0] for row in rows]
        assert scanned.values.tobytes() == np.array([row[1:] for row in rows]).tobytes()
