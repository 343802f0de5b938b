"""Columns about objects, zones and exact shapes, against a plain loop on Shapely's polygons."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support import (
    CLASSES,
    counts,
    found,
    needs,
    polygon,
    random_set,
    rules,
    seeds,
    ship,
    truth,
    write,
    write_image,
)

from mmrotate_falsealarm import Evaluator, InputError, compare, evaluate, formats, report
from mmrotate_falsealarm.geometry import exact

pytestmark = pytest.mark.usefixtures('here')
ELL = [[0, 0], [80, 0], [80, 45], [40, 45], [40, 100], [0, 100]]
STRIP = [0, 60, 100, 70, 100, 80, 0, 75]


def star(rng, centre, radius, corners=9):
    """Seldom convex, and sometimes with a hole or a second part."""
    angles = (np.arange(corners) + rng.random(corners) * 0.9) * 2 * np.pi / corners
    radii = rng.uniform(0.5, 1, (corners, 1)) * radius
    whole = shapely.Polygon(centre + radii * np.column_stack([np.cos(angles), np.sin(angles)]))
    other = shapely.Point(centre + rng.choice([0, 1.3]) * radius).buffer(radius / 6, quad_segs=2)
    return whole ^ other if rng.random() < 0.3 else whole.reverse() if rng.random() < 0.5 else whole


def fit(detection, thing, criterion, is_crowd):
    """How well they fit; None if not well enough."""
    shared, centre = (detection & thing).area, detection.centroid
    gap = centre.distance(thing.centroid)
    if criterion == 'centre':
        return -gap if thing.intersects(centre) else None
    if criterion == 'distance:8':
        return -gap if gap < 8 else None
    is_share = criterion == 'cover:0.5' or is_crowd
    measure = shared / (detection.area if is_share else (detection | thing).area)
    return measure if measure >= 0.5 else None


def plain_loop(detections, things, counts_at, criterion, rule):
    """Of one image: the grades of the found and of the missed things, and the false alarms."""
    looks_further, taken, alarms = rule == 'coco' or criterion != 'iou', set(), 0
    for _, label, shape in sorted(detections, key=lambda row: -row[0]):
        fits = [
            (looks_further and k not in taken, looks_further and not t['ignored'], value, k)
            for k, t in enumerate(things)
            if t['label'] == label
            if (value := fit(shape, t['shape'], criterion, t['ignored'] and looks_further))
            is not None
        ]
        best = max(fits)[-1] if fits else None
        if best is not None and things[best]['ignored']:
            continue
        if best is None or best in taken:
            alarms += counts_at(shape if best is None else things[best]['shape'])
        taken.add(best)
    scored = [(k, t) for k, t in enumerate(things) if not t['ignored'] and counts_at(t['shape'])]
    return (
        [t['grade'] for k, t in scored if k in taken],
        [t['grade'] for k, t in scored if k not in taken],
        alarms,
    )


@given(seeds, rules, st.sampled_from(['iou', 'centre', 'distance:8', 'cover:0.5']), st.booleans())
def test_conditions_zones_and_polygons_together(seed, rule, criterion, are_exact):
    rng = np.random.default_rng(seed)
    predictions, truths = random_set(seed, 8, ignored=False, dtype=np.float64)
    hits, misses, alarms = [], [], 0
    zone = shapely.Polygon(ELL) - shapely.Polygon(np.reshape(STRIP, (4, 2)))
    for seen, own in zip(predictions, truths):
        own['attributes'] = dict(grade=rng.integers(0, 4, len(own['labels'])))
        for record in seen, own:
            shapes = record['shapes'] = list(map(polygon, record['bboxes']))
            if are_exact:
                shapes[::2] = [star(rng, box[:2], 22) for box in record['bboxes'][::2]]
                record['polygons'] = [None if k % 2 else shape for k, shape in enumerate(shapes)]
                record['bboxes'] = exact.as_boxes(np.array(shapes, object))[0]
        things = [
            dict(shape=shape, label=label, grade=grade, ignored=grade == 3)
            for shape, label, grade in zip(
                own.pop('shapes'), own['labels'], own['attributes']['grade']
            )
        ]
        rows = zip(seen['scores'], seen['labels'], seen.pop('shapes'))
        some = plain_loop(
            rows, things, lambda shape: zone.intersects(shape.centroid), criterion, rule
        )
        hits, misses, alarms = hits + some[0], misses + some[1], alarms + some[2]
    options = dict(ignore_where='grade>2', only_within=[ELL], ignore_within=[STRIP], by='grade')
    metrics = evaluate(
        predictions,
        truths,
        CLASSES,
        criterion=criterion,
        matching=rule,
        trust_inputs=True,
        **options,
    ).metrics
    assert counts(metrics) == (len(hits), alarms, len(misses))
    for grade in {*hits, *misses}:
        assert metrics[f'grade_{grade}/tp'] == hits.count(grade)
        assert metrics[f'grade_{grade}/fn'] == misses.count(grade)
    assert not {'grade_3/tp', 'grade_0/fp', 'grade_0/mAP'} & set(metrics)


@given(seeds)
def test_cocos_ap_follows_the_zones(seed):
    predictions, truths = random_set(seed, 8, 4, dtype=np.float64)
    result = evaluate(
        predictions, truths, CLASSES, protocol='coco', only_within=[ELL], trust_inputs=True
    )
    evaluation = result._evaluation
    by_tables = np.mean([subset.tally.mean_ap for subset in evaluation.by_iou])
    assert result.metrics['mAP'] == pytest.approx(by_tables, nan_ok=True)


@given(seeds, st.sampled_from([9, 400]))
def test_shared_areas_are_those_of_shapely(seed, corners):
    rng = np.random.default_rng(seed)
    shapes = np.array([star(rng, 1e6 + rng.uniform(0, 30, 2), 20, corners) for _ in range(4)])
    a, b = np.mgrid[:4, :4].reshape(2, -1)
    expected = shapely.area(shapely.intersection(shapes[a], shapes[b]))
    np.testing.assert_allclose(exact.shared_areas(shapes, a, b), expected, rtol=0, atol=1e-6)


@pytest.mark.parametrize('seed', range(4))
def test_many_points_in_a_zone_are_those_of_shapely(seed):
    rng = np.random.default_rng(seed)
    zone = star(rng, np.zeros(2), 100, 300) | shapely.box(90, -120, 91, 120)
    points = np.vstack([rng.uniform(-130, 130, (60_000, 2)), shapely.get_coordinates(zone)])
    assert (exact.zone_holds(zone, points) == shapely.intersects_xy(zone, *points.T)).all()


VOC = '<annotation>{}</annotation>'
CORNERS = '<bndbox><xmin>{0}</xmin><ymin>0</ymin><xmax>{1}</xmax><ymax>20</ymax></bndbox>'
CVAT = '<annotations><image name="a.png">{}</image></annotations>'


@pytest.mark.parametrize(
    ('path', 'column', 'whole', 'each'),
    [
        ('gt.csv', 'Range m', 'image;class;x1;y1;x2;y2;range_m\n{}', 'a;car;{0};0;{1};20;{2},0\n'),
        (
            'gt/a.xml',
            'truncated',
            VOC,
            f'<object><name>car</name><truncated>{{2}}</truncated>{CORNERS}</object>',
        ),
        ('gt/a.txt', 'occluded', '{}', 'car 0 {2} 0 {0} 0 {1} 20 1 1 1 0 0 0 0\n'),
        ('gt/a.txt', 'occlusion', '{}', '{0},0,20,20,1,4,0,{2}\n'),
        (
            'gt.xml',
            'wet',
            CVAT,
            '<box label="car" xtl="{0}" ytl="0" xbr="{1}" ybr="20">'
            '<attribute name="wet">{2}</attribute></box>',
        ),
        (
            'gt/a.json',
            'wet',
            '{{"shapes": [{} {{"label": "_background_", "points": []}}]}}',
            '{{"label": "car", "shape_type": "rectangle", '
            '"points": [[{0}, 0], [{1}, 20]], "flags": {{"wet": {2}}}}},',
        ),
    ],
)
def test_each_format_brings_its_columns(command, path, column, whole, each):
    write(
        path, whole.format(each.format(0, 20, 0) + each.format(40, 60, 1) + each.format(80, 100, 1))
    )
    words = (
        path.split('/')[0],
        write('p.csv', 'image,class,score,x1,y1,x2,y2\na,car,1,40,0,60,20\n'),
    )
    rows = list(command.json(*words, '--by', column, '--errors', 'e.csv')['breakdowns'].values())
    assert [(row['tp'], row['fn']) for row in rows[0].values()] == [(0, 1), (1, 1)]
    listed = csv.DictReader(Path('e.csv').read_text('utf-8-sig').splitlines())
    assert [row[column.replace('Range ', 'range_')] for row in listed] == ['0', '1']
    assert counts(command.json(*words, '--ignore-where', f'{column}=true')['metrics']) == (0, 0, 1)


def graded(grades, img_id='a'):
    boxes = [ship(50 * k) for k in range(len(grades))]
    return truth(boxes, img_id=img_id, attributes=dict(grade=grades))


@pytest.mark.parametrize(
    ('grades', 'options', 'cause'),
    [
        (['low', 'high'], dict(ignore_where='grade>1'), 'holds text'),
        (['low', 'high'], dict(ignore_where='grade=hihg'), "did you mean 'high'"),
        ([1, 2], dict(ignore_where='grade=high'), 'holds numbers'),
        ([1, 2], dict(ignore_where='grade'), 'put each in quotes'),
        ([1, 2], dict(max_fppi={'grade:1': 1}), 'a false alarm has no object'),
        ([1, None], dict(max_miss_rate={'grade:1': 1}), '1 object.s. that may belong there'),
        ([1, 2], dict(only_within=[[[500, 0], [600, 0], [500, 90]]]), 'nothing is left to count'),
        ([1, 2], dict(only_within=[[0, 0, 9, 9, 9, 0, 0, 20]]), r'only_within\[0\]: .* not valid'),
        ([1, 2], dict(only_within=[[0, 0, 9, 9]]), 'three or more corners'),
    ],
)
def test_a_slip_is_named(grades, options, cause):
    with pytest.raises(InputError, match=cause):
        evaluate([found([ship(0)], [0.9])], [graded(grades)], ['ship'], **options)


def test_columns_in_a_loop_in_a_comparison_and_in_the_report():
    torch = needs('torch')
    truths = [graded(torch.tensor([0.3, 0.7, 0.7]), f'P{k}') for k in range(12)]
    worse, better = (
        [found([ship(0), ship(50)][:n], [0.9] * n, img_id=f'P{k}') for k in range(12)]
        for n in (1, 2)
    )
    evaluator = Evaluator(['ship'], ignore_where=['grade<=0.3'], trust_inputs=True)
    evaluator.update(better, truths)
    assert counts(evaluator.compute().metrics) == (12, 0, 12)
    with pytest.raises(InputError, match="did you mean 'size'"):
        Evaluator(['ship'], by='sise').update(better[:1], [truth([ship(0)], img_id='P0')])
    with pytest.raises(InputError, match=r"'P0', ground truth attributes\['grade'\]"):
        evaluate([], [dict(truths[0], attributes=dict(grade=[1]))], ['ship'])
    options = dict(by='grade', max_miss_rate={'grade:0.7': 0.5}, trust_inputs=True)
    comparison = compare(worse, better, truths, ['ship'], **options)
    assert (comparison.a.verdict.status, comparison.b.verdict.status) == ('fail', 'pass')
    truths[0]['img_path'] = write_image('P0.png')
    report.write_report(evaluate(worse, truths, ['ship'], **options), 'r.html')
    assert 'By grade' in (page := Path('r.html').read_text('utf-8')) and '(grade: 0.7)' in page


def test_a_detection_outside_the_zone_does_not_fail_a_good_part():
    parts = [truth([ship(20)], img_id='bad'), truth([], img_id='good')]
    seen = [found([ship(20)], [0.9], img_id='bad'), found([ship(300)], [0.9], img_id='good')]
    assert (
        evaluate(seen, parts, ['ship'], level='image', only_within=[ELL]).metrics['overkill_rate']
        == 0
    )


def labelme(*polygons, **more):
    return dict(shapes=[dict(label='__ignore__', points=points) for points in polygons], **more)


def test_a_scenes_zone_serves_its_patches_and_shows_in_the_pictures(command):
    for name in ('S__100__0___0', 'S__100__100___0', 'T__100__0___0'):
        write(f'gt/{name}.txt', ''), write_image(f'im/{name}.png', (100, 100))
    rows = [f'{name},x,1,10,10,20,20' for name in ('S__100__0___0', 'S__100__100___0')]
    write('p.csv', '\n'.join(['image,class,score,x1,y1,x2,y2', *rows]))
    write('zones/S.json', labelme([[50, -9], [150, -9], [150, 109], [50, 109]]))
    words = 'gt', 'p.csv', '--images', 'im', '--gsd', 1000
    document = command.json(
        *words, '--ignore-within', 'zones', '--draw', 'drawn', '--report', 'r.html'
    )
    assert document['counts']['fp_per_km2'] == dict(errors=1, trials=20_000)
    drawn = np.asarray(Image.open('drawn/S__100__0___0.jpg'), int)
    assert np.flatnonzero(abs(drawn[70] - (0, 158, 115)).max(axis=1) < 20).tolist() == [50, 51]
    assert 'no file for 1 image' in command.error(*words, '--only-within', 'zones')
    write('zone.json', labelme(ELL, imageWidth=200, imageHeight=100))
    assert 'drawn on an image of 200 x 100' in command.error(*words, '--only-within', 'zone.json')


@pytest.mark.parametrize('kind', ['cvat', 'coco', 'dota'])
def test_a_region_keeps_its_shape_in_each_format(command, kind):
    write('p.csv', 'image,class,score,x1,y1,x2,y2\na,x,1,5,5,15,15\na,x,1,60,80,70,90\n')
    if kind == 'cvat':
        points = ';'.join(f'{x},{y}' for x, y in ELL)
        labels = write('gt.xml', CVAT.format(f'<polygon label="land" points="{points}"/>'))
    elif kind == 'coco':
        entry = dict(
            image_id=1, category_id=1, bbox=[0, 0, 80, 100], segmentation=[np.ravel(ELL).tolist()]
        )
        about = dict(images=[dict(id=1, file_name='a.png')], categories=[dict(id=1, name='land')])
        labels = write('gt.json', dict(about, annotations=[entry]))
    else:
        labels = write('gt/a.txt', '0 0 80 0 10 100 0 100 land 0').parent
    assert (
        command.json(labels, 'p.csv', '--ignore-classes', 'land', '--trust-inputs')['metrics']['fp']
        == 1
    )
    loaded = formats.load(labels, 'p.csv', ignore_classes='land', trust_inputs=True)
    sides = loaded.predictions, loaded.ground_truths, loaded.classes
    assert evaluate(*sides, ignore_classes='land').metrics['fp'] == 1


def test_polygons_as_wkt(command):
    shape = shapely.Polygon(ELL)
    write('gt.csv', f'ImageId,BuildingId,PolygonWKT_Pix\na,0,"{shape}"\nb,-1,POLYGON EMPTY\n')
    write('p.csv', f'ImageId,PolygonWKT_Pix,Confidence\na,"{shape.envelope}",1\n')
    metrics = command.json('gt.csv', 'p.csv', '--iou-thrs', 0.725, 0.73)['metrics']
    assert (metrics['miss_rate'], metrics['miss_rate_73'], metrics['fppi']) == (0, 1, 0)
    write('p.csv', 'ImageId,PolygonWKT_Pix,Confidence\na,"POLYGON ((1 1, 2",1\n')
    assert 'p.csv, line 2: expected WKT' in command.error('gt.csv', 'p.csv')


@pytest.mark.parametrize(
    ('conditions', 'lamr'),
    [
        ('box_height<55 occlusion=2', 0.0813),
        ('occlusion!=0', 0.2774),
        ('occlusion!=1', 0.3543),
        ('occlusion!=2', 0.5914),
    ],
)
def test_kaist(real_data, command, conditions, lamr):
    labels = json.loads((real_data / 'kaist/KAIST_annotation.json').read_text())
    for entry in labels['annotations']:
        x, y, width, height = entry['bbox']
        entry['ignore'] |= min(x, y) < 5 or x + width > 635 or y + height > 507
    rows = np.loadtxt(real_data / 'kaist/MBNet_result.txt', delimiter=',').tolist()
    results = [dict(image_id=int(k) - 1, category_id=1, bbox=box, score=s) for k, *box, s in rows]
    words = write('gt.json', labels), write('p.json', results), '--matching', 'coco'
    metrics = command.json(*words, '--ignore-where', *conditions.split())['metrics']
    assert round(metrics['lamr'], 4) == lamr


def test_an_object_without_a_value_meets_no_condition():
    labels = truth([ship(x) for x in (50, 150, 250)], attributes=dict(grade=[1, 2, None]))
    result = evaluate([], [labels], ['ship'], ignore_where='grade!=1')
    assert (result.metrics['fn'], '1 object without a value' in str(result)) == (2, True)
