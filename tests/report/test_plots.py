import numpy as np
import pytest
from matplotlib.figure import Figure
from support import CLASSES, random_set

from mmrotate_falsealarm import evaluate, report

RESULT = evaluate(*random_set(9, images=12, ties=True), CLASSES)


@pytest.mark.parametrize(
    ('plot', 'x', 'y', 'labels'),
    [
        (report.plot_precision_recall, 'recall', 'precision', ('Recall', 'Precision')),
        (
            report.plot_miss_rate_false_alarm_rate,
            'false_alarm_rate',
            'miss_rate',
            ('False alarm rate', 'Miss rate'),
        ),
        (
            report.plot_miss_rate_fppi,
            'fppi',
            'miss_rate',
            ('False alarms per image (FPPI)', 'Miss rate'),
        ),
        (report.plot_rates_threshold, 'scores', 'miss_rate', ('Score threshold', 'Rate')),
    ],
)
def test_each_plot_draws_its_curve_on_the_axis_given(plot, x, y, labels):
    axis = Figure().add_subplot()
    assert plot(RESULT, axis) is axis
    line = axis.lines[0 if x == 'scores' else -1]
    expected = np.column_stack([getattr(RESULT.curve, x), getattr(RESULT.curve, y)])
    np.testing.assert_allclose(line.get_xydata(), expected, atol=0.0051 if x == 'fppi' else 0)
    assert (axis.get_xlabel(), axis.get_ylabel()) == labels


def test_no_two_named_classes_share_a_colour():
    predictions, truths = random_set(0, images=60)
    for k, own in enumerate((*predictions, *truths)):
        own['labels'] = own['labels'] + 3 * (k % 5)
    names = ['_a $b$', *'cdefghijklmnop']
    legend = report.plot_precision_recall(
        evaluate(predictions, truths, names), Figure().add_subplot()
    ).get_legend()
    texts = [text.get_text() for text in legend.get_texts()]
    assert (texts[0], texts[-1], len(texts)) == ('all classes', 'smaller classes', 8)
    assert len({line.get_color() for line in legend.get_lines()}) == 8
