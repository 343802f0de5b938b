"""Crops, whole pictures and LabelMe files."""

import base64
import io
import json
import os
import re
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageColor
from support import CLASSES, counts, found, random_set, ship, truth, write, write_dota, write_image

from mmrotate_falsealarm import InputError, evaluate, report
from mmrotate_falsealarm.files.pictures import image_size, read_image
from mmrotate_falsealarm.report.drawing import COLOURS

pytestmark = pytest.mark.usefixtures('here')
DATA = random_set(9, images=12, ties=True)


def crops_in(result):
    report.write_report(result, 'report.html')
    texts = re.findall(
        r'"crop">(?:<img class="wide".*?>)?<img alt="" src="[^,]+,([^"]+)',
        Path('report.html').read_text('utf-8'),
    )
    return [Image.open(io.BytesIO(base64.b64decode(text))) for text in texts]


def test_an_image_is_decoded_once_and_a_missing_one_costs_its_crops(monkeypatch):
    truths = [{**own, 'img_path': write_image(f'images/{own["img_id"]}.png')} for own in DATA[1]]
    opened, real_open = [], Image.open
    os.remove('images/P000.png')
    write('images/P001.png', 'damaged')
    result = evaluate(DATA[0], truths, CLASSES)
    monkeypatch.setattr(
        Image, 'open', lambda f: opened.append(getattr(f, 'name', f)) or real_open(f)
    )
    assert len(crops_in(result)) == sum(error['img_id'] > 'P001' for error in result.errors) > 0
    assert len(opened) == len(set(opened))
    assert '2 images with errors could not be opened' in Path('report.html').read_text('utf-8')


def test_a_scene_of_20000_pixels():
    scene = Image.new('1', (20_000, 20_000))
    scene.paste(1, (19_000, 19_000, 19_200, 19_200))
    scene.save('scene.png', compress_level=1)
    (crop,) = crops_in(
        evaluate([], [truth([ship(19_100, 19_100)], img_path='scene.png')], ['ship'])
    )
    assert np.min(crop) > 250


@pytest.mark.parametrize('dtype', ['uint16', 'float32', 'float64'])
@pytest.mark.parametrize('bands', ['one', 'contig', 'separate'])
def test_sar_images_are_stretched(dtype, bands):
    band = np.tile(np.linspace(1, 200, 90), (60, 1)) / (1 if dtype == 'uint16' else 1e4)
    if bands == 'one':
        tifffile.imwrite('a.tif', band.astype(dtype))
    else:
        values = np.stack([band] * 3, axis=0 if bands == 'separate' else 2).astype(dtype)
        tifffile.imwrite('a.tif', values, photometric='rgb', planarconfig=bands)
    shown = np.asarray(read_image('a.tif').convert('RGB'))
    assert (image_size('a.tif'), shown.shape) == ((90, 60), (60, 90, 3))
    assert abs(shown[30, [0, 45, 89], 1].astype(int) - [0, 128, 255]).max() < 4


@pytest.mark.parametrize('suffix', ['png', 'tif', 'jpg'])
def test_a_picture_is_turned_as_its_exif_tag_says(suffix):
    exif, stored = Image.Exif(), Image.new('L', (40, 80))
    exif[0x0112] = 6  # To be turned clockwise.
    stored.paste(255, (0, 0, 20, 20))
    stored.save(f'a.{suffix}', exif=exif.tobytes())
    shown = read_image(f'a.{suffix}')
    assert (shown.size, shown.getpixel((70, 10)) > 250) == ((80, 40), True)


def three_outcomes(img_id='a', **more):
    objects = truth([ship(30, w=30, h=20), ship(90, w=30, h=20)], img_id=img_id, **more)
    return found([ship(30, w=30, h=20), ship(60, 100, 30, 20)], [0.9, 0.8], img_id=img_id), objects


def test_draw_shows_each_outcome_in_its_colour_and_only_where_there_are_errors():
    prediction, objects = three_outcomes(img_path=write_image('a.png'))
    flawless = truth([], img_id='b', img_path=write_image('b.png'))
    report.draw_errors(evaluate([prediction], [objects, flawless], ['ship']), 'out')
    assert os.listdir('out') == ['a.jpg']
    picture = np.asarray(Image.open('out/a.jpg')).astype(int)
    for name, (x, y) in dict(hit=(30, 40), miss=(90, 40), false_alarm=(60, 90)).items():
        assert (
            abs(picture[y - 1 : y + 2, x] - ImageColor.getrgb(COLOURS[name])).max(axis=1).min() < 40
        )


def test_draw_never_replaces_the_users_images(command):
    write_dota(*zip(three_outcomes()), ['ship'])
    before = Path(write_image('images/a.jpg')).read_bytes()
    done = command('labels', 'results', '--images', 'images', '--draw', 'images')
    assert (done.status, Path('images/a.jpg').read_bytes()) == (2, before)
    assert '--images' in command('labels', 'results', '--draw', 'out').err


def test_drawings_never_lie_among_the_images_and_old_ones_are_counted(command):
    write_dota(*zip(three_outcomes()), ['ship'])
    prediction, objects = three_outcomes(img_path=write_image('images/a.png'))
    words = 'labels', 'results', '--images', 'images', '--draw'
    assert 'another folder' in command.error(*words, 'images/errors')
    with pytest.raises(InputError, match='another folder'):
        report.draw_errors(evaluate([prediction], [objects], ['ship']), 'images')
    assert 'did not draw' not in command(*words, 'out').out
    write_image('out/b.jpg')
    assert '1 picture that this run did not draw' in command(*words, 'out').out


def test_file_names_stay_inside_their_folder(here):
    ids = ['../../up', '/etc/up', '..', 'C:\\up', 'a\0b', 'x' * 300]
    sides = zip(
        *(
            three_outcomes(img_id, img_path=write_image(f'in/{k}/..x.png'))
            for k, img_id in enumerate(ids)
        )
    )
    predictions, truths = map(list, sides)
    report.draw_errors(evaluate(predictions, truths, ['ship']), 'in/out')
    report.write_labelme(
        evaluate(predictions, [{**own, 'img_path': None} for own in truths], ['ship']), 'in/out'
    )
    written = [path for path in here.rglob('*.j*')]
    assert (len(written), {path.parent for path in written}) == (12, {here / 'in/out'})


def test_labelme_files_can_be_mended_and_read_again(command):
    write_dota(*zip(three_outcomes()), ['ship'])
    write_image('images/a.png')
    words = 'results', '--images', 'images', '--labelme', 'mend'
    assert counts(command.json('labels', *words)['metrics']) == (1, 1, 1)
    document = json.loads(Path('mend/a.json').read_text())
    assert [(own['flags']['miss'], own['flags']['false_alarm']) for own in document['shapes']] == [
        (False, False),
        (True, False),
        (False, True),
    ]
    assert (document['imagePath'], document['imageWidth']) == ('../images/a.png', 120)
    assert counts(command.json('mend', 'results')['metrics']) == (1, 1, 1)

    document['shapes'][2]['flags']['false_alarm'] = False  # It was a real ship.
    write('mend/a.json', document)
    assert 'Kept 1 LabelMe file' in command('labels', *words).out
    assert counts(command.json('mend', 'results')['metrics']) == (2, 0, 1)
    assert 'would lack the objects' in command.error('labels', *words, '--only-classes', 'ship')


def test_a_wrong_images_folder_is_reported(command):
    write_dota(*DATA)
    write_image('other/x.png')
    assert 'lacks 12 labelled images' in command('labels', 'results', '--images', 'other').out


@pytest.mark.parametrize('count', [3, 4, 8])
def test_a_tiff_of_8_bits_that_is_stored_band_after_band(count):
    bands = np.random.default_rng(0).integers(0, 256, (count, 60, 90), dtype='uint8')
    tifffile.imwrite('a.tif', bands, photometric='minisblack', planarconfig='separate')
    assert (np.asarray(read_image('a.tif').convert('RGB')) == np.dstack(bands[:3])).all()


def test_the_geotiff_of_atlanta_has_a_crop(real_data):
    labels = truth([ship(50)], img_path=real_data / 'geo/atlanta.tif')
    [crop] = crops_in(evaluate([found([ship(50)], [0.1])], [labels], ['ship'], score_thr=0.5))
    assert np.asarray(crop).std() > 5


def test_only_images_with_errors_are_among_the_worst():
    truths = [truth([ship(50)], img_id=k, img_path=write_image(f'{k}.png')) for k in ('x7', 'y7')]
    predictions = [found([ship(50)], [s], img_id=k) for k, s in (('x7', 0.9), ('y7', 0.1))]
    report.write_report(evaluate(predictions, truths, ['ship'], score_thr=0.5), 'report.html')
    text = re.sub('base64,[^"]+', '', Path('report.html').read_text('utf-8'))
    assert 'y7' in text and 'x7' not in text
