import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from mmrotate_falsealarm.geometry.pairs import rank


@given(
    arrays(
        st.sampled_from([np.float16, np.float32, np.float64]),
        st.integers(0, 60),
        elements={'allow_nan': False},
    )
)
def test_ranking_equals_a_stable_sort_by_descending_score(scores):
    before = scores.tobytes()
    assert rank(scores).tolist() == np.argsort(-scores, kind='stable').tolist()
    assert scores.tobytes() == before


def test_every_bit_of_a_score_counts():
    rng = np.random.default_rng(0)
    for size in (4, 8):
        flips = np.ones(1, f'u{size}') << np.arange(8 * size, dtype=f'u{size}')
        half = np.array([0.5], f'f{size}').view(f'u{size}')
        scores = rng.choice(np.append(half ^ flips, half), 5000).view(f'f{size}')
        assert rank(scores).tolist() == np.argsort(-scores, kind='stable').tolist()
