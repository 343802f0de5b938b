"""Masks in image files, against SciPy's regions and plain arithmetic on pixels."""

import json
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage
from support import counts, needs, seeds, write, write_image, write_mask

from mmrotate_falsealarm import InputError, formats

coco_mask = needs('pycocotools.mask')
pytestmark = pytest.mark.usefixtures('here')
RED, GREEN, BLACK, WHITE = (128, 0, 0), (0, 128, 0), (0, 0, 0), (255, 255, 255)
XML = (
    '<annotation><object><name>x</name><bndbox><xmin>150</xmin><ymin>150</ymin><xmax>190</xmax>'
    '<ymax>190</ymax></bndbox></object></annotation>'
)


def masks(pattern, first=255, second=None, more=(), **how):
    """Two objects in each of two images."""
    rects = [[10, 20, 40, 16, first], [90, 70, 30, 14, first if second is None else second], *more]
    for name in 'ab':
        write_mask(pattern.replace('*', name), rects=rects, **how)


def pasted(message, number=0):
    """The words of a flag that a message gives."""
    words = shlex.split(message.split('--mask-values ')[number + 1].split('. ')[0])
    return ['--mask-values', *words]


def regions(is_set):
    numbers, count = ndimage.label(is_set, np.ones((3, 3)))
    return [numbers == k + 1 for k in range(count)]


def as_read(record, classes, suffix=''):
    rles, labels = record.get(f'masks{suffix}', ()), record.get(f'labels{suffix}', ())
    scores = record.get('scores', [1] * len(rles))
    return sorted(
        ('ignore' if suffix else classes[k], coco_mask.decode(rle).tobytes(), round(score, 9))
        for rle, k, score in zip(rles, labels, scores)
    )


@given(seeds, st.sampled_from(['png', 'bmp', 'tif']), st.sampled_from(['L', 'P', 'RGB']))
def test_named_values_give_the_regions_of_their_pixels(seed, suffix, mode):
    rng = np.random.default_rng(seed)
    numbers = rng.choice(5, rng.integers(1, 25, 2), p=rng.dirichlet([1] * 5)).astype(np.uint8)
    names = rng.choice(['x', 'y', 'ignore', 'background'], 5)
    colours = np.array([BLACK, RED, GREEN, WHITE, (9, 9, 9)], np.uint8)
    image = Image.fromarray(colours[numbers] if mode == 'RGB' else numbers)
    if mode == 'P':
        image.putpalette(colours.ravel().tolist())
    path = write(f'{seed}{mode}{suffix}/a.{suffix}', '')
    image.save(path)
    values = dict(zip(map(tuple, colours.tolist()) if mode == 'RGB' else range(5), names))
    loaded = formats.load(path.parent, path.parent, mask_values={path.parent: values})
    (truth,), (found,) = loaded.ground_truths, loaded.predictions

    def expected(*wanted):
        parts = [(name, part) for name in wanted for part in regions(names[numbers] == name)]
        return sorted((name, part.astype(np.uint8).tobytes(), 1) for name, part in parts)

    assert as_read(truth, loaded.classes) == as_read(found, loaded.classes) == expected('x', 'y')
    assert as_read(truth, loaded.classes, '_ignore') == expected('ignore')


@given(seeds, st.sampled_from(['uint8', 'uint16', 'float32', 'float64']), st.booleans())
def test_a_region_of_probabilities_scores_its_highest(seed, dtype, is_dark):
    rng, white = np.random.default_rng(seed), dict(uint8=255, uint16=65535).get(dtype, 1)
    threshold = rng.choice([0.6, 0.8])
    shares = rng.integers(0, 256, (20, 30)) / 255
    grey = (shares * white + 0.5 * (white > 1)).astype(dtype)
    shutil.rmtree('p', ignore_errors=True)
    write_mask('gt/a.png', (30, 20), [[1, 1, 3, 3, 1]])
    tifffile.imwrite(write('p/a.tif', ''), grey)
    values = {'p': {0: 'x', 255: 'background'}} if is_dark else None
    loaded = formats.load('gt', 'p', mask_thr=threshold, mask_values=values, classes=['x'])
    sureness = 1 - shares if is_dark else shares
    parts = regions((shares >= threshold) != is_dark)
    expected = sorted(('x', p.astype(np.uint8).tobytes(), sureness[p].max()) for p in parts)
    read = as_read(loaded.predictions[0], ['x'])
    assert [row[:2] for row in read] == [row[:2] for row in expected]
    assert [row[2] for row in read] == pytest.approx([row[2] for row in expected], abs=1e-6)


@pytest.mark.parametrize(
    ('pattern', 'how', 'flags'),
    [
        ('p/*.png', dict(first=1), ''),
        ('p/*.PNG', dict(first=255, mode='1'), ''),
        ('p/*.bmp', dict(first=1, mode='P', palette=[*BLACK, *RED]), ''),
        ('p/*.gif', {}, ''),
        ('p/*.tif', dict(compression='tiff_lzw'), ''),
        ('p/*.tif', dict(first=1.0, mode='F'), ''),
        ('p/*.png', dict(first=(*RED, 255), mode='RGBA', fill=(*WHITE, 0)), ''),
        ('p/*.png', dict(first=(*BLACK, 255), mode='RGBA'), ''),
        ('p/*.png', dict(first=30), '--mask-thr 0.5 --score-thr 0.9'),
        ('p/*.jpg', dict(first=WHITE, mode='RGB'), '--mask-thr 0.5'),
        ('p/*.png', dict(first=0, fill=255), '--mask-values p=255=background p=0=x'),
    ],
)
def test_results_as_programs_save_them(command, pattern, how, flags):
    masks('gt/*.png'), masks(pattern, **how)
    write('p/log.txt', 'Testing took a minute.')
    metrics = command.json('gt', 'p', '--iou-thrs', 1, *flags.split())['metrics']
    assert counts(metrics) == (4, 0, 0)


def test_masks_in_a_zip(command):
    masks('gt/*.png'), masks('p/*.png')
    assert counts(command.json(shutil.make_archive('gt', 'zip', 'gt'), 'p')['metrics']) == (4, 0, 0)


@pytest.mark.parametrize(
    ('labels', 'results', 'cause'),
    [
        (dict(first=1), dict(first=2), 'the value 1 in gt, and 2 in p'),
        (dict(first=0, fill=255), {}, 'gt/a.png: in most masks the value 255 fills'),
        (dict(first=RED, mode='RGB', fill=WHITE), {}, '255; 128,0,0'),
        ({}, dict(first=1, mode='P', palette=[*WHITE, *BLACK]), 'the value 255,255,255 fills'),
    ],
)
def test_an_unclear_value_is_named_with_a_flag(command, labels, results, cause):
    masks('gt/*.png', **labels), masks('p/*.png', **results)
    message = command.error('gt', 'p')
    assert cause in message
    flag = [word.replace('255=NAME', '255=background') for word in pasted(message)]
    assert counts(command.json('gt', 'p', *flag)['metrics']) == (4, 0, 0)


def test_objects_may_fill_their_images_if_the_user_says_so(command):
    masks('gt/*.png', 0, fill=255), masks('p/*.png', 0, fill=255)
    assert pasted(command.error('gt', 'p'), 1) == ['--mask-values', 'p=255=NAME']
    assert counts(command.json('gt', 'p', '--mask-values', '255=x')['metrics']) == (2, 0, 0)


@pytest.mark.parametrize(
    ('labels', 'flags', 'cause'),
    [
        (dict(first=0, fill=255), '255=background 0=x', 'fill most masks in p'),
        (dict(first=1, second=255), '255=ignore', 'leaves no object in p'),
    ],
)
def test_names_for_one_side_do_not_spoil_the_other(command, labels, flags, cause):
    masks('gt/*.png', **labels), masks('p/*.png')
    words = 'gt', 'p', '--mask-values', *flags.split()
    message = command.error(*words)
    assert cause in message
    assert counts(command.json(*words, *pasted(message, -2))['metrics'])[1:] == (0, 0)


def test_palettes_in_several_orders_are_read_by_their_colours(command):
    masks('gt/*.png', 1, 2, mode='P', palette=[*BLACK, *RED, *GREEN]), masks('p/*.png', 1, 2)
    write_mask('gt/b.png', rects=[[10, 20, 40, 16, 2]], mode='P', palette=[*BLACK, *GREEN, *RED])
    words = 'gt', 'p', '--classes', 'x,y'
    assert 'different places in their palettes' in command.error(*words)
    metrics = command.json(*words, '--mask-values', '128,0,0=x', '#008000=y')['metrics']
    assert counts(metrics) == (3, 1, 0)


@pytest.mark.parametrize('classes', ['x,y', 'Background,x,y', '__ignore__,_background_,x,y'])
def test_class_numbers_beside_a_region_to_ignore(command, classes):
    void = [0, 150, 200, 50, 255]
    masks('gt/*.png', 1, 2, [void])
    write_mask('p/a.png', rects=[[10, 20, 40, 16, 1], void, [5, 160, 9, 9, 2]])
    write_mask('p/b.png', rects=[[10, 20, 40, 16, 255]], mode='1')
    assert 'the masks have these values' in command.error('gt', 'p', '--classes', classes)
    write_mask('p/b.png', rects=[[10, 20, 40, 16, 1]])
    rows = command.json('gt', 'p', '--classes', classes, '--mask-thr', 0.5)['per_class']
    assert {name: counts(row) for name, row in rows.items()} == dict(x=(2, 0, 0), y=(0, 0, 2))


def test_a_threshold_that_leaves_nothing_is_refused(command):
    masks('gt/*.png'), masks('p/*.png', 1, 2)
    assert 'p: no pixel is left' in command.error('gt', 'p', '--mask-thr', 0.5)


@pytest.mark.parametrize(
    ('pixels', 'cause'),
    [
        (np.linspace(-9, 9, 400, dtype='float32').reshape(20, 20), 'from -9 to 9'),
        (np.ones((2, 20, 20), 'uint8'), 'several images'),
        (np.random.default_rng(0).integers(0, 256, (20, 20, 3), 'uint8'), 'is in colours'),
    ],
)
def test_what_is_no_map_of_probabilities_is_refused(command, pixels, cause):
    write_mask('gt/a.png', (20, 20), [[1, 1, 3, 3, 1]])
    tifffile.imwrite(write('p/a.tif', ''), pixels)
    message = command.error('gt', 'p', '--mask-thr', 0.5)
    assert 'p/a.tif' in message and cause in message


def photographs(pattern):
    grey = np.random.default_rng(0).integers(60, 200, (200, 200), np.uint8)
    for name in 'ab':
        Image.fromarray(grey).save(write(pattern.replace('*', name), ''))


@pytest.mark.parametrize('flags', [[], ['--mask-thr', 0.5]])
@pytest.mark.parametrize(
    ('pattern', 'beside'),
    [
        ('gt/*.png', 'gt/*.jpg'),
        ('gt/*_label.bmp', 'gt/*.jpg'),
        ('gt/*_GT.png', 'gt/*.png'),
        ('gt/masks/*.png', 'gt/images/*.png'),
        ('gt/mask-*.png', None),
        ('gt/*_gtFine_ids.png', None),
    ],
)
def test_the_pattern_that_a_folder_calls_for_is_printed(command, pattern, beside, flags):
    masks(pattern), masks('p/*.png')
    if beside:
        photographs(beside)
    assert f"'{pattern}'" in command.error('gt', 'p', *flags)
    assert counts(command.json(pattern, 'p', *flags)['metrics']) == (4, 0, 0)


def test_a_folder_of_both_sides_is_not_scored_against_itself(command):
    masks('out/*_GT.png'), masks('out/*_Pred.png')
    assert "'out/*_GT.png' 'out/*_Pred.png'" in command.error('out', 'out')
    assert 'no file fits' in command.error('out/*_gt.bmp', 'out')
    assert 'may have one *' in command.error('*/*_GT.png', 'out')


def test_the_recorded_command_repeats_a_run_with_patterns(command, here):
    masks('private/out/*/gt.png', RED, mode='RGB'), masks('private/out/*_Pred.png', 90, 200)
    labels, results = (str(here / 'private/out' / name) for name in ('*/gt.png', '*_Pred.png'))
    flags = '--mask-thr', 0.5, '--mask-values', f'{labels}=128,0,0=x', '7=ignore'
    document = command.json(*flags, labels, results)
    assert counts(document['metrics']) == (2, 0, 2) and 'private' not in json.dumps(document)
    shutil.move('private/out', 'out')
    assert command.json(*shlex.split(document['command'])[2:]) == document


def test_a_pattern_serves_other_formats_too(command):
    write('gt/a_gt.xml', XML), write('p/a.txt', 'x 0.9 150 150 190 190')
    assert "'gt/*_gt.xml' p" in command.error('gt', 'p')
    assert counts(command.json('gt/*_gt.xml', 'p')['metrics']) == (1, 0, 0)


def test_the_results_decide_between_masks_and_boxes_in_one_folder(command):
    masks('gt/*.png'), masks('masks/*.png'), photographs('gt/*_raw.jpg')
    write('gt/a.xml', XML), write('gt/b.xml', XML), write('boxes/a.txt', 'x 0.9 150 150 190 190')
    assert counts(command.json('gt', 'boxes')['metrics']) == (1, 0, 1)
    assert "'gt/*.png'" in command.error('gt', 'masks')
    for path in Path('gt').glob('*.jpg'):
        path.unlink()
    assert counts(command.json('gt', 'masks')['metrics']) == (4, 0, 0)
    assert counts(command.json('gt', 'gt')['metrics']) == (4, 0, 0)
    assert counts(command.json('gt', 'masks', '--format', 'gt=voc')['metrics']) == (0, 4, 2)


def test_two_kinds_of_mask_in_one_folder_need_a_format(command):
    masks('gt/*.png'), masks('p/*.png')
    write('p/a.txt', 'x 0.9 150 150 190 190')
    assert '--format p=png' in command.error('gt', 'p')
    write('gt/a.json', dict(shapes=[]))
    assert '--format gt=png or --format gt=labelme' in command.error('gt', 'p', '--format', 'p=png')


def test_photographs_are_drawn_on_and_not_the_masks_beside_them(command):
    masks('gt/*.bmp'), masks('p/*.png', more=[[0, 0, 5, 5, 255]]), photographs('gt/*.jpg')
    assert command('gt/*.bmp', 'p', '--images', 'gt', '--draw', 'drawn').status == 0
    assert np.median(Image.open('drawn/a.jpg')) > 60


def test_the_flags_are_checked():
    write('gt/a.xml', XML), write('p/a.txt', 'x 0.9 150 150 190 190'), write_image('gt/a.png')
    with pytest.raises(InputError, match='no input is read as such'):
        formats.load('gt', 'p', mask_thr=0.5)
    with pytest.raises(InputError, match="'1,2' is no grey value"):
        formats.load('gt', 'p', mask_values={'1,2': 'x'})


@pytest.mark.parametrize(
    ('labels', 'flags', 'cause'),
    [
        (dict(first=1, second=255), '--mask-thr 0.5', 'would erase the value 1 in gt/a.png'),
        (dict(first=127, second=254), '--mask-thr 0.5', 'would erase the value 127'),
        (dict(first=2, fill=1), '--mask-values 1=x 2=x', 'each image would be one object'),
        (dict(first=1, second=2), '--mask-thr 0.5 --classes x,y', 'p=255=NAME'),
        (dict(size=(150, 100)), '', 'Save each mask at the size of its image'),
    ],
)
def test_a_flag_that_would_spoil_the_labels_is_refused(command, labels, flags, cause):
    masks('gt/*.png', **labels), masks('p/*.png', 200, 200 + 9 * ('thr' in flags))
    assert cause in command.error('gt', 'p', *flags.split())


def test_shades_in_the_alpha_band_are_probabilities(command):
    masks('gt/*.png')
    masks('p/*.png', (*RED, 250), (*RED, 99), mode='RGBA', fill=(*RED, 3))
    assert counts(command.json('gt', 'p', '--mask-thr', 0.5)['metrics']) == (2, 0, 2)
    masks('p/*.png', (*WHITE, 0), mode='RGBA', fill=(*BLACK, 0))
    assert counts(command.json('gt', 'p')['metrics']) == (4, 0, 0)
    needs('cv2').imwrite('p/a.png', np.ones((200, 200, 3), np.uint16))
    assert 'p/a.png: cannot be read as a mask (it has several bands' in command.error('gt', 'p')


def test_masks_against_numbered_classes(command):
    masks('gt/*.png'), write('p/a.txt', '0 0.15 0.14 0.2 0.08 0.9\n1 0.525 0.385 0.15 0.07 0.9')
    assert 'the masks have one value' in command.error('gt', 'p')
    masks('gt/*.png', 1, 2)
    assert 'Leave that name out' in command.error('gt', 'p', '--classes', 'background,x,y')
    assert counts(command.json('gt', 'p', '--classes', 'x,y')['metrics']) == (2, 0, 2)
