"""Seeded mixes of all flags end in a result or in a clear error.

The values are the examples of the help, so a new option joins by itself. Set MIXES for more.
"""

import json
import os
import re
import shlex
from collections import Counter
from pathlib import Path

import mixes
import numpy as np
import pytest
from support import CLASSES, spread_set, write, write_image

from mmrotate_falsealarm.options import DECLARATIONS
from mmrotate_falsealarm.reading_flags import READING_FLAGS

MIXES = int(os.environ.get('MIXES', 300))
OUTPUTS = ['--table t.md', '--table t.csv', '--errors e.csv', '--matches m.csv', '--verbose', '']


def examples(declarations):
    """The words of each example of each flag, by the option's name."""
    return {
        name: [
            ['--' + name.replace('_', '-'), *shlex.split(words)]
            for words in re.split(r', | or |\|', declaration.option_type.example)
        ]
        for name, declaration in declarations.items()
    }


def write_what_the_examples_name(width):
    predictions, truths = spread_set(width, images=12, width=width)
    ids = ['a', 'b', *(f'part{k // 2}_cam{k % 2}' for k in range(10))]
    for img_id, found, own in zip(ids, predictions, truths):
        found['img_id'] = img_id
        own.update(img_id=img_id, width=1000, height=1000)
        write_image(f'val/images/{img_id}.png', (1000, 1000))
    mixes.write_files(predictions, truths)
    write('other.json', json.loads(Path('found.json').read_text())[::2])
    write('list.txt', '\n'.join(ids[:9]))
    write('zone.json', dict(shapes=[dict(points=[[0, 0], [900, 0], [0, 900]])]))
    write('data.yaml', f'names: {list(CLASSES)}')
    rows = [f'{img_id},{("in", "off")[k % 2]},{img_id[:5]}' for k, img_id in enumerate(ids)]
    write('FILE.csv', '\n'.join(['image,shore,scene', *rows]))


@pytest.mark.parametrize('width', [4, 5, 8])
def test_a_mix_ends_in_a_result_or_a_clear_error(width, here, command):
    write_what_the_examples_name(width)
    rng, statuses = np.random.default_rng(width), Counter()
    scoring, reading = examples(DECLARATIONS), examples(READING_FLAGS)
    for _ in range(MIXES // 3):
        words = ['gt.json', 'found.json', *['other.json'] * (rng.random() < 0.2)]
        verb = 'compare' if len(words) == 3 else 'eval'
        for flags, most in ((scoring, 6), (reading, 1)):
            for name in rng.permutation(list(flags))[: rng.integers(most + 1)]:
                words += flags[name][rng.integers(len(flags[name]))]
        done = command(*words, *rng.choice(OUTPUTS).split(), '--json', '-', verb=verb)
        statuses[done.status] += 1
        if done.status == 2:
            assert (done.out, 'error: ' in done.err) == ('', True), words
        else:
            assert done.status in (0, 1), (words, done.err)
            assert json.loads(done.out)['format_version'] == 1, words
    assert statuses[0] + statuses[1] > MIXES / 15, statuses  # Not all are refused.
