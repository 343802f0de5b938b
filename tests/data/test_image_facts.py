"""Scenes, attributes and areas."""

import math

import pytest
from support import counts, found, ship, truth, write, write_image

from mmrotate_falsealarm import InputError, evaluate
from mmrotate_falsealarm.results import evaluation_of
from mmrotate_falsealarm.text.console import FULL, format_figures

pytestmark = pytest.mark.usefixtures('here')
HASH = '0123456789abcdef' * 2
NAMINGS = {
    'MMRotate': 'S{scene}__640__{x}___0',
    'SAHI': 'S{scene}_{x}_0_{right}_640',
    'Roboflow': 'S{scene}__640__{x}___0_png.rf.' + HASH,
    'SAHI and Roboflow': 'S{scene}_{x}_0_{right}_640_jpg.rf.' + HASH,
}


def names(naming):
    return [naming.format(scene=s, x=x, right=x + 640) for s in range(3) for x in (0, 512)]


@pytest.mark.parametrize('naming', NAMINGS.values(), ids=NAMINGS)
@pytest.mark.parametrize('by_file', [False, True])
def test_patches_are_recognised_by_id_or_by_file_name(naming, by_file):
    ids = list(range(6)) if by_file else names(naming)
    paths = [f'val/{name}.png' if by_file else None for name in names(naming)]
    assert (
        evaluation_of(
            evaluate([], [truth([], img_id=k, img_path=p) for k, p in zip(ids, paths)], ['ship'])
        ).facts.scenes
        == 3
    )
    boxes = [[ship(600)], [ship(88)]] * 3
    predictions = [
        {**found(own, [0.9], img_id=k), 'img_path': p} for own, k, p in zip(boxes, ids, paths)
    ]
    scenes = [truth([ship(600)], img_id=f'S{k}') for k in range(3)]
    assert counts(evaluate(predictions, scenes, ['ship'], merge_patches=True).metrics) == (3, 0, 0)


@pytest.mark.parametrize(
    ('ids', 'options', 'scenes'),
    [
        ([f'a_jpg.rf.{HASH}', f'a_jpg.rf.{HASH[::-1]}', f'b_jpg.rf.{HASH}'], {}, 2),
        (['img_2020_01_02_30', 'img_2020_01_02_31', 'img_1_2_3_4', 'img_1_2_3_5'], {}, 4),
        (['p1_cam0', 'p1_cam1', 'p2_cam0', 'spare'], dict(scene_pattern=r'(.+)_cam'), 3),
        (['a', 'b', 'c'], dict(attributes={'a': {'scene': 1}, 'b': {'scene': 1}}), 2),
    ],
)
def test_other_scenes(ids, options, scenes):
    result = evaluate([], [truth([ship(50)], img_id=k) for k in ids], ['ship'], **options)
    assert evaluation_of(result).facts.scenes == scenes
    assert f'rest on {scenes} scenes' in format_figures(evaluation_of(result), FULL)


SHEET = 'image,shore,gsd\n007,inshore,0.5\n008,offshore,1.5\n009,inshore,\n'
TRUTHS = [
    truth([ship(50)], img_id=k, width=2000, height=1000) for k in ('007', '008', '009', '010')
]
WAYS = {
    'clean': SHEET,
    'excel': '\ufeff' + SHEET.replace('\n', '\r\n'),
    'european': SHEET.replace(',', ';').replace('.', ','),
    'tabs': SHEET.replace(',', '\t'),
    'title': 'Ships of 2024,,\n,,\n' + SHEET,
    'empty rows': SHEET.replace('\n', '\n,,\n\n'),
    'lost zeros': SHEET.replace('00', ''),
    'file names': SHEET.replace('7,', '7.png,').replace('8,', '8.PNG,'),
    'letter case': SHEET.replace('9,in', '9, In').replace('gsd', 'GSD'),
    'unnamed index': SHEET.replace('image', ''),
}


@pytest.mark.parametrize('way', WAYS)
def test_attributes_as_people_save_them(way):
    alarms = [found([ship(500)], [0.9], img_id=own['img_id']) for own in TRUTHS]
    result = evaluate(alarms, TRUTHS, ['ship'], attributes=write('a.csv', WAYS[way]), by='Shore')
    assert [result.metrics[f'shore_{name}/fn'] for name in ('inshore', 'offshore', 'unknown')] == [
        2,
        1,
        1,
    ]
    assert result.metrics['fp_per_km2'] == pytest.approx(2 / (2 * 0.5**2 + 2 * 1.5**2))
    assert 'leaves out 2 images' in str(result)


@pytest.mark.parametrize(
    ('sheet', 'message'),
    [
        ('image,shore\nx,inshore\n', 'matches no image'),
        ('007\n008\n', 'expected a header'),
        ('image,gsd\n007,fine\n', 'a.csv, line 2: gsd must be a number'),
        ('image,shore\n007,a\n7,b\n', 'two different rows'),
        ('image,shore\n007,a\n008,a,b\n', 'a.csv, line 3: found 3 cells'),
    ],
)
def test_bad_attributes(sheet, message):
    with pytest.raises(InputError, match=message):
        evaluate([], TRUTHS, ['ship'], attributes=write('a.csv', sheet))


def test_a_row_for_no_image_is_reported():
    result = evaluate([], TRUTHS, ['ship'], attributes=write('a.csv', SHEET + '011,inshore,1\n'))
    assert '1 row for no known image: 011' in str(result)


def test_an_area_comes_from_the_labels_the_file_or_the_attributes():
    truths = [
        truth([], img_id='a', width=1000, height=500, gsd=10),
        truth([], img_id='b', img_path=write_image('b.png', (200, 100)), gsd=10),
        truth([], img_id='c', gsd=10),
        truth([], img_id='d', width=1000, height=1000, gsd=2.68e-6),
    ]
    alarms = [found([ship(50)], [0.9], img_id=k) for k in 'abcd']
    options = dict(
        attributes={'c': {'width': 100, 'height': 100}}, max_fp_per_km2=0.05, score_thr=0.5
    )
    by_labels, by_number = (
        evaluate(alarms, truths, ['ship'], gsd=g, **options).metrics for g in ('labels', 10)
    )
    assert (by_labels['fp_per_km2'], by_labels['limits_met']) == (pytest.approx(3 / 53), 0)
    assert (by_number['fp_per_km2'], by_number['limits_met']) == (pytest.approx(4 / 153), 1)
    assert not math.isnan(by_labels['fppi'])


@pytest.mark.parametrize(
    'sheet',
    [
        'shore,image,depth\nin,a,1200.5\nin,b,\n',
        'image,shore,depth\na,in,"1,200.5"\nb,IN.,#DIV/0!\n',
        '```csv\nimage;shore;depth\na;ｉｎ;1.200,5\nb;in;n/a\n```\n',
    ],
)
def test_values_as_people_type_them(sheet):
    truths = [truth([ship(50, 50)], img_id=name) for name in 'ab']
    result = evaluate([], truths, ['ship'], attributes=write('a.csv', sheet), by=['shore', 'depth'])
    misses = {key: value for key, value in result.metrics.items() if key.endswith('/fn')}
    assert misses == {'shore_in/fn': 2, 'depth_1200.5/fn': 1, 'depth_unknown/fn': 1}
