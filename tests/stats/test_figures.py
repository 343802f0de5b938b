import re

from support import CLASSES, spread_set

from mmrotate_falsealarm import compare, evaluate
from mmrotate_falsealarm.catalogue import words
from mmrotate_falsealarm.stats.figures import FIGURES, IMAGES, Figure


def test_two_entries_bring_a_figure_to_the_keys_text_slices_and_comparison(monkeypatch):
    per_image = Figure(lambda c: c.fn, lambda c: c.images, IMAGES, is_share=False, style='fixed')
    monkeypatch.setitem(FIGURES, 'mpi', per_image)
    monkeypatch.setitem(words('en'), 'mpi', 'misses per image')
    predictions, truths = spread_set(0)
    result = evaluate(predictions, truths, CLASSES, by='density')
    expected = result.metrics['fn'] / 40
    assert result.metrics['mpi'] == result.metrics['density_1_10/mpi'] == expected > 0
    assert re.search(f'misses per image +{expected:.3f}', str(result))
    comparison = compare(predictions, predictions, truths, CLASSES, score_thr=0)
    assert comparison.differences['mpi']['b'] == expected
    assert re.search(f'misses per image +{expected:.3f}', str(comparison))
