"""Labels, results and zones on a map, against PROJ's distances and areas on the ellipsoid."""

import json
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import shapely
from support import counts, needs, write

from mmrotate_falsealarm import evaluate, formats

pyproj, pyogrio = needs('pyproj'), needs('pyogrio')
pytestmark = pytest.mark.usefixtures('here')
GEOD = pyproj.Geod(ellps='WGS84')
PLACES = [(5, 60), (179.9999, -17), (-100, 89.9995), (30, -88)]
ELL = shapely.Polygon([(0, 0), (100, 0), (100, 10), (10, 10), (10, 100), (0, 100)])


def around(place, shape, system='EPSG:4326'):
    """Of a shape in metres about a place."""
    local = f'+proj=aeqd +lon_0={place[0]} +lat_0={place[1]} +datum=WGS84'
    move = pyproj.Transformer.from_crs(local, system, always_xy=True).transform
    return shapely.transform(shape, lambda points: np.transpose(move(*points.T.tolist())))


def layer(path, shapes, system='EPSG:4326', name=None, **columns):
    path = write(path, '') if not Path(path).exists() else Path(path)
    if not path.stat().st_size:
        path.unlink()
    fields = [
        np.resize(np.array(v, object if isinstance(v, str) else float), len(shapes))
        for v in columns.values()
    ]
    pyogrio.raw.write(
        str(path),
        shapely.to_wkb(shapes),
        fields,
        list(columns),
        crs=system,
        geometry_type='Unknown',
        layer=name,
    )
    return path


@pytest.mark.parametrize('place', PLACES)
@pytest.mark.parametrize('suffix', ['geojson', 'shp', 'gpkg'])
def test_polygons_keep_their_shape_and_size_anywhere(command, place, suffix):
    system = f'EPSG:{3413 if place[1] > 80 else 3031 if place[1] < -80 else 3832}'
    centred = shapely.transform(ELL, lambda points: points - 50)
    labels = layer(f'gt/x.{suffix}', [around(place, centred, system)], system, kind='roof')
    results = layer('p.geojson', [around(place, centred.envelope)], label='roof', conf=0.9)
    flags = '--columns', 'x.' + suffix + '=class:kind', '--iou-thrs', 0.189, 0.191
    metrics = command.json(
        labels, results, *flags, '--scale-ranges', '43.5,43.7', '--errors', 'e.csv'
    )['metrics']
    assert (metrics['miss_rate'], metrics['miss_rate_19.1'], metrics['scale_43.5_43.7/tp']) == (
        0,
        1,
        1,
    )


def test_distances_are_metres_all_over_the_earth(command):
    rng = np.random.default_rng(0)
    lon, lat = np.vstack([PLACES, rng.uniform((-180, -85), (180, 85), (200, 2))]).T
    gaps = rng.choice([199.5, 200.5], len(lon))
    seen = GEOD.fwd(lon, lat, rng.uniform(0, 360, len(lon)), gaps)[:2]
    write('gt.csv', 'Longitude,Latitude\n' + ''.join(f'{x},{y}\n' for x, y in zip(lon, lat)))
    write('p.csv', 'lon,lat,score\n' + ''.join(f'{x},{y},1\n' for x, y in zip(*seen)))
    words = 'gt.csv', 'p.csv', '--criterion', 'distance:200'
    metrics = command.json(*words, '--errors', 'e.geojson')['metrics']
    assert metrics['tp'] == (gaps < 200).sum()
    features = json.loads(Path('e.geojson').read_text())['features']
    missed = [f['geometry']['coordinates'] for f in features if f['properties']['kind'] == 'miss']
    np.testing.assert_allclose(missed, np.column_stack([lon, lat])[gaps > 200], atol=1e-6)
    loaded = formats.load('gt.csv', 'p.csv')
    sides = loaded.predictions, loaded.ground_truths, loaded.classes
    assert evaluate(*sides, criterion='distance:200').metrics['tp'] == metrics['tp']


@pytest.mark.parametrize('place', PLACES)
def test_a_zone_on_a_map_and_its_area(command, place):
    system = f'EPSG:{3413 if place[1] > 80 else 3031 if place[1] < -80 else 3832}'
    points = shapely.points([(3000, 3000), (-3000, -3000), (-3000, 3000), (9000, 0)])
    (
        layer('gt.geojson', around(place, points[:2])),
        layer('p.geojson', around(place, points[1:]), score=1),
    )
    for name, shape in (
        ('sea', shapely.box(-5e3, -5e3, 5e3, 5e3)),
        ('land', shapely.box(1e3, 1e3, 8e3, 8e3)),
    ):
        layer(f'{name}/{name}.shp', [around(place, shapely.segmentize(shape, 100), system)], system)
    zones = '--only-within', 'sea', '--ignore-within', shutil.make_archive('land', 'zip', 'land')
    metrics = command.json('gt.geojson', 'p.geojson', '--criterion', 'distance:9', *zones)[
        'metrics'
    ]
    assert counts(metrics) == (1, 1, 0)
    assert 1 / metrics['fp_per_km2'] == pytest.approx(84, rel=2e-3)


def test_a_layer_has_the_area_of_the_images_that_it_covers(command):
    rasterio, system = needs('rasterio'), 'EPSG:32631'
    for k, name in enumerate(['gt', 'b', 'empty']):  # Each has 1 km².
        how = dict(crs=system, transform=rasterio.Affine(10, 0, 5e5 + 1000 * k, 0, -10, 1000))
        rasterio.open(
            write(f'im/{name}.tif', ''), 'w', 'GTiff', 100, 100, 1, dtype='uint8', **how
        ).close()
    points = shapely.points([(5e5 + x, 500) for x in (100, 500, 1500, 3500)])
    layer('gt.geojson', points[:1], system), layer('p.geojson', points, system, score=1)
    layer('zone.geojson', [shapely.box(4.9e5, 400, 5.1e5, 9000)], system)
    words = 'gt.geojson', 'p.geojson', '--criterion', 'distance:9', '--images', 'im'
    for more, km2 in (('', 2), ('--unlabelled background', 3), ('--only-within zone.geojson', 1.2)):
        area = command.json(*words, *more.split())['counts']['fp_per_km2']
        assert area == dict(errors=2, trials=pytest.approx(km2, rel=2e-3))
    loaded = formats.load('gt.geojson', 'p.geojson', images='im')
    sides = loaded.predictions, loaded.ground_truths, loaded.classes
    metrics = evaluate(*sides, criterion='distance:9').metrics
    assert metrics['fp_per_km2'] == pytest.approx(1, rel=2e-3)
    Path('im/gt.tif').unlink()
    assert 'another place' in command.error(*words)


@pytest.mark.parametrize('labels_are_on_map', [False, True])
def test_georeferenced_images_bring_a_layer_into_pixels(command, labels_are_on_map):
    rasterio = needs('rasterio')
    for k, name in enumerate('ab'):  # They meet at the 180th meridian.
        transform = rasterio.Affine(1e-4, 0, 179.99 + 0.01 * k, 0, -1e-4, 10)
        how = dict(dtype='uint8', crs='EPSG:4326', transform=transform)
        rasterio.open(write(f'im/{name}.tif', ''), 'w', 'GTiff', 100, 100, 1, **how).close()
    boxes = [shapely.box(x, 9.996, x + 0.002, 9.998) for x in (179.992, -179.995, -170)]
    on_map = layer('layer.geojson', boxes, label='x', score=1)
    rows = [
        'image,class,x1,y1,x2,y2,score',
        'a,x,20,20,40,40,1',
        'b,x,50,20,70,40,1',
        'b,x,1,70,9,90,1',
    ]
    write(
        'pixels.csv',
        '\n'.join(row if labels_are_on_map else row.rpartition(',')[0] for row in rows),
    )
    words = *[on_map, 'pixels.csv'][:: 1 if labels_are_on_map else -1], '--iou-thrs', 0.99
    assert 'georeferenced images' in command.error(*words)
    document = command.json(*words, '--images', 'im')
    assert counts(document['metrics']) == ((2, 1, 0) if labels_are_on_map else (2, 0, 1))
    assert '1 feature of layer.geojson' in str(document['notes'])
    layer('land.geojson', [shapely.box(-180, 9, -179, 9.995)])
    document = command.json(
        *words, '--images', 'im', '--ignore-within', 'land.geojson', '--gsd', 1000
    )
    assert counts(document['metrics']) == (2, 0, 0)
    assert document['counts']['fp_per_km2']['trials'] == pytest.approx(15_000)


def collection(*geometries, **more):
    features = [dict(type='Feature', geometry=own, properties=dict(score=1)) for own in geometries]
    return dict(type='FeatureCollection', features=features, **more)


def point(*coordinates):
    return dict(type='Point', coordinates=coordinates)


@pytest.mark.parametrize(
    ('results', 'cause'),
    [
        (
            collection(point(120, 30), point(30, 120)),
            'p.geojson, feature 2: 30, 120 is no longitude',
        ),
        (collection(point(30, 120)), 'axes seem to be swapped'),
        (collection(point(500_000, 4e6)), 'names no coordinate system'),
        (collection(point(5, 60)), 'another place'),
        (
            collection(point(9, 9), crs=dict(type='name', properties=dict(name='EPSG:999999'))),
            'not known',
        ),
        (
            collection(point(9, 9), crs=dict(type='link', properties=dict(href='other.prj'))),
            'not known: other.prj',
        ),
        (
            collection(None, dict(type='LineString', coordinates=[[1, 1], [2, 2]])),
            'feature 2: expected a polygon',
        ),
        (
            collection(dict(type='Polygon', coordinates=[[[1, 1], [2, 2]]])),
            'feature 1: is no shape',
        ),
        (
            collection(dict(type='Polygon', coordinates=[[[0, 0], [2, 2], [2, 0], [0, 3]]])),
            'feature 1: the shape is not valid',
        ),
    ],
)
def test_a_faulty_layer_is_named(command, results, cause):
    write('gt.geojson', collection(point(120, 30)))
    assert cause in command.error(
        'gt.geojson', write('p.geojson', results), '--criterion', 'distance:9'
    )


def test_a_layer_leads_to_no_other_file(command):
    (
        write('other.csv', 'WKT,score\n"POINT (120 30)",1\n'),
        write('gt.geojson', collection(point(120, 30))),
    )
    link = '<OGRVRTLayer name="other"><SrcDataSource>other.csv</SrcDataSource></OGRVRTLayer>'
    link = f'<OGRVRTDataSource>{link}</OGRVRTDataSource>'
    for suffix, cause in dict(
        geojson='not valid JSON', shp='is no .shp', gpkg='is no .gpkg'
    ).items():
        assert cause in command.error('gt.geojson', write(f'p.{suffix}', link))
    path = layer('q.gpkg', [shapely.Point(120, 30)], score=1)
    with sqlite3.connect(path) as database:
        database.execute('CREATE VIRTUAL TABLE words USING fts4(text)')
    assert 'virtual table' in command.error('gt.geojson', path)


def test_the_parts_of_a_shapefile_and_the_layers_of_a_package(command):
    for name, more in dict(ships={}, found=dict(score=1)).items():
        layer('all.gpkg', [shapely.Point(120, 30)], name=name, **more)
    assert 'all.gpkg/ships' in command.error('all.gpkg', 'all.gpkg/found')
    words = 'all.gpkg/found', '--criterion', 'distance:9'
    assert command.json('all.gpkg/ships', *words)['metrics']['tp'] == 1
    before = command.json(layer('gt.shp', [shapely.Point(120, 30)]), *words)['files']['gt.shp']
    write('gt.cpg', 'utf8')
    assert command.json('gt.shp', *words)['files']['gt.shp'] != before
    Path('gt.prj').unlink()
    assert 'needs its .prj' in command.error('gt.shp', *words)


def test_without_the_extra_the_message_has_the_command():
    write('gt.geojson', collection(point(120, 30)))
    code = "import sys; sys.modules['pyproj'] = None\n"
    code += 'from mmrotate_falsealarm.cli import main; main()'
    done = subprocess.run(
        [sys.executable, '-c', code, 'eval', 'gt.geojson', 'gt.geojson'], capture_output=True
    )
    assert b"pip install 'mmrotate_falsealarm[geo]'" in done.stderr


@pytest.mark.parametrize('labels', ['gt.geojson', 'gt_epsg4326.json'])
def test_the_buildings(real_data, command, labels):
    words = (real_data / 'maps/buildings' / name for name in (labels, 'pred.geojson'))
    assert counts(command.json(*words, '--classes', 'building')['metrics']) == (8, 20, 20)


def test_the_aircraft(real_data, command):
    words = (real_data / 'maps/aircraft' / name for name in ('gt', 'preds'))
    metrics = command.json(*words, '--columns', 'gt=class:make', '--eval-mode', 'area')['metrics']
    assert (*counts(metrics), round(metrics['mAP'], 6)) == (181, 13, 6, 0.850407)
