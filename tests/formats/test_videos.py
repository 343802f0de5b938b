"""The files of videos: labels, results and pictures."""

import csv
import json
import re
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import assert_figures, counts, needs, write, write_image

from mmrotate_falsealarm import evaluate, formats

pytestmark = pytest.mark.usefixtures('here')
# The frame from 0, the track, and x y w h. Two walk by, and the model sees one of them.
OBJECTS = [(f, track, 10 + 4 * f, 60 * track, 30, 40) for track in (0, 1) for f in range(5, 25)]
FOUND = [*OBJECTS[2:20], (30, 7, 0, 150, 30, 40), (31, 8, 0, 150, 30, 40)]
EXPECTED = dict(tp=18, fp=2, fn=22, events=2, missed_events=1, median_delay=0.2)
SIZE, EVENTS = (320, 240), ('--level', 'event', '--fps', 10)


def lines(path, layout, rows):
    texts = (
        layout.format(f=f, g=f + 1, t=t, x=x, y=y, w=w, h=h, r=x + w, b=y + h)
        for f, t, x, y, w, h in rows
    )
    return write(path, '\n'.join(texts) + '\n')


def mot():
    write('gt/gate/seqinfo.ini', '[Sequence]\nseqLength=40\nimWidth=320\nimHeight=240\n')
    lines('gt/gate/det/det.txt', '{g},-1,{x},{y},{w},{h},9,-1,-1,-1', OBJECTS)
    lines('gt/gate/gt/gt.txt', '{g},{t},{x},{y},{w},{h},1,1,0.5', OBJECTS)
    return 'gt'


def cvat(start=0, more=''):
    meta = f'<size>40</size><start_frame>{start}</start_frame><source>gate.mp4</source>'
    meta += '<original_size><width>320</width><height>240</height></original_size>'
    tracks, shape = '', '<box frame="{g}" outside="{o}" xtl="{x}" ytl="{y}" xbr="{r}" ybr="{b}"/>'
    for track in (0, 1):
        rows = [(*row, 0) for row in OBJECTS if row[1] == track] + [(25, track, 0, 0, 9, 9, 1)]
        boxes = ''.join(
            shape.format(g=f + 7 * bool(more), o=o, x=x, y=y, r=x + w, b=y + h)
            for f, _, x, y, w, h, o in rows
        )
        tracks += f'<track id="{track}" label="person" task_id="2">{boxes}</track>'
    return write(
        'gt.xml',
        f'<annotations><meta>{more}<task><id>2</id>{meta}</task></meta>{tracks}</annotations>',
    )


def coco_vid():
    images = [dict(id=f + 100, video_id=3, frame_id=f, width=320, height=240) for f in range(40)]
    boxes = [
        dict(image_id=f + 100, instance_id=t, category_id=1, bbox=box) for f, t, *box in OBJECTS
    ]
    about = dict(videos=[dict(id=3, name='gate')], categories=[dict(id=1, name='person')])
    return write('gt.json', dict(about, images=images, annotations=boxes))


def ultralytics():
    for f, t, x, y, w, h in FOUND:
        box = np.divide([x + w / 2, y + h / 2, w, h], SIZE * 2)
        write(f'run/labels/gate_{f + 1}.txt', ' '.join(map(str, [0, *box, 0.9, t + 1])))
    return 'run'


def mot_results(rows=FOUND):
    return lines('run/gate.txt', '{g},{t},{x},{y},{w},{h},0.9,-1,-1,-1', rows).parent


KITTI = '{f} {t} person 0 0 0 {x} {y} {r} {b} 1 1 1 0 0 0 0'
LABELS = dict(
    mot=mot,
    cvat=cvat,
    coco_vid=coco_vid,
    kitti=lambda: lines('gt/gate.txt', KITTI, OBJECTS).parent,
    visdrone=lambda: lines('gt/gate.txt', '{g},{t},{x},{y},{w},{h},1,1,0,1', OBJECTS).parent,
)


@pytest.mark.parametrize('labels', LABELS)
@pytest.mark.parametrize('results', [mot_results, ultralytics])
def test_each_format_counts_its_frames_in_its_own_way(command, labels, results):
    inputs, has_length = (LABELS[labels](), results()), labels in ('mot', 'cvat', 'coco_vid')
    images = None
    if results is ultralytics and not has_length:
        images = Path(write_image('im/gate/000009.jpg', SIZE)).parents[1]
    flags = ['--images', images] if images else []
    expected = dict(
        EXPECTED, raised_false_alarms=2, false_alarms_per_hour=1800 if has_length else None
    )
    assert_figures(command.json(*inputs, *EVENTS, *flags, '--errors', 'e.csv')['metrics'], expected)
    listed = csv.DictReader(Path('e.csv').read_text('utf-8-sig').splitlines())
    assert [row['time'] for row in listed] == ['00:00:03', '00:00:03', '00:00:00']
    assert counts(command.json(*inputs, *flags)['metrics']) == (18, 2, 22)
    loaded = formats.load(*inputs, images=images)
    sides = loaded.predictions, loaded.ground_truths, loaded.classes
    assert_figures(evaluate(*sides, level='event', fps=10).metrics, expected)


def test_results_by_the_ids_of_coco_vid_and_in_kittis_rows(command):
    rows = [
        dict(image_id=f + 100, track_id=t, category_id=1, score=1, bbox=box) for f, t, *box in FOUND
    ]
    expected = dict(EXPECTED, raised_false_alarms=2, fppi=0.05)
    for results in (write('p.json', rows), lines('run/gate.txt', KITTI + ' 0.{t}', FOUND)):
        assert_figures(command.json(coco_vid(), results, *EVENTS)['metrics'], expected)


def test_a_cvat_project_numbers_its_tasks_in_one_row(command):
    labels = cvat(more='<task><id>1</id><name>yard</name><size>7</size></task>')
    metrics = command.json(labels, mot_results(), *EVENTS)['metrics']
    assert_figures(metrics, dict(EXPECTED, fppi=2 / 47))
    write(labels, re.sub(r'<box frame="\d*[13579]"[^>]*>', '', labels.read_text()))
    assert 'track 0: has only its key frames' in command.error(labels, 'run')


def test_frames_beyond_a_job_are_refused_or_skipped(command):
    inputs = cvat(start=5), mot_results([*FOUND, (1, 7, 0, 150, 30, 40)])
    assert "gate.txt, line 21: 'gate' has no frame 1" in command.error(*inputs)
    assert counts(command.json(*inputs, '--unlabelled', 'skip')['metrics']) == (18, 2, 22)


def test_a_folder_of_frames(command):
    for frame in range(0, 40, 2):  # Every second frame is labelled and scored.
        rows = [row for row in OBJECTS if row[0] == frame]
        lines(f'gt/gate-{frame:03}-cam.txt', 'person {x} {y} {r} {b}', rows)
    rows = [row for row in FOUND if row[0] % 2 == 0]
    text = lines('p.csv', 'gate-{f:03}-cam,person,1,{x},{y},{r},{b}', rows).read_text()
    write('p.csv', 'image,class,score,x1,y1,x2,y2\n' + text)
    words = 'gt', 'p.csv', '--format', 'gt=text', *EVENTS, '--confirm', '2/2'
    assert 'scene_pattern' in command.error(*words)
    metrics = command.json(*words, '--scene-pattern', r'(\w+)-')['metrics']
    assert_figures(metrics, dict(events=1, missed_events=0, median_delay=0.4, fppi=1 / 20))


@pytest.mark.parametrize(
    ('rows', 'cause', 'remedy'),
    [
        ([(f - 1, *rest) for f, *rest in FOUND], '--frame-offset 1,', ['--frame-offset', 1]),
        ([(f + 1, *rest) for f, *rest in FOUND], '--frame-offset -1,', ['--frame-offset', -1]),
        ([*FOUND, (50, 1, 0, 0, 9, 9)], "gate.txt, line 21: 'gate' has no frame 51", None),
        ([*FOUND, FOUND[0]], 'gate.txt, line 21: the track 0 is twice', None),
        ([*FOUND, (5, 9, 0, 0, -9, 9)], 'gate.txt, line 21: the box has a negative', None),
        ([*FOUND, (2.5, 9, 0, 0, 9, 9)], 'line 21: expected a whole', None),
    ],
)
def test_a_fault_names_its_row(command, rows, cause, remedy):
    inputs = mot(), mot_results(rows), *EVENTS
    assert cause in command.error(*inputs)
    if remedy:
        assert_figures(command.json(*inputs, *remedy)['metrics'], EXPECTED)


def test_a_video_without_labels(command):
    inputs = mot(), mot_results()
    write('run/yard.txt', '3,1,5,5,20,20,0.5,-1,-1,-1')
    assert "yard.txt, line 1: the video 'yard' is not known" in command.error(*inputs)
    for choice, fp in (('skip', 2), ('background', 3)):
        assert command.json(*inputs, '--unlabelled', choice)['metrics']['fp'] == fp


def test_a_column_that_could_be_the_track(command):
    text = lines('gt.csv', 'gate,{g},{t},person,{x},{y},{r},{b}', OBJECTS).read_text()
    inputs = write('gt.csv', 'Video,Frame,ID,class,x1,y1,x2,y2\n' + text), mot_results(), *EVENTS
    assert 'could be the track' in command.error(*inputs)
    assert_figures(command.json(*inputs, '--columns', 'gt.csv=track:ID')['metrics'], EXPECTED)


@pytest.mark.parametrize('layout', ['{}/{:06}', '{}_{:06}', '{}/img1/frame_{:06}'])
@pytest.mark.parametrize('step', [1, 2])
def test_the_frames_of_a_quiet_video_count(command, layout, step):
    for video, frame in product(('gate', 'yard', 'quiet'), range(0, 10, step)):
        name = layout.format(video, frame)
        write_image(f'im/{name}.jpg', (20, 20))
        if video != 'quiet' and 2 <= frame <= 6:
            write(f'gt/{name}.txt', '0 0.5 0.5 0.2 0.2')
            write(f'run/{name}.txt', f'0 0.5 {0.5 if video == "gate" else 0.9} 0.2 0.2 0.9')
    words = 'gt', 'run', '--images', 'im', '--frame-step', step, *EVENTS
    expected = dict(events=2, missed_events=1, false_alarms_per_hour=1200)
    assert_figures(command.json(*words)['metrics'], expected)


def write_video(path, frames=40):
    av = needs('av')
    with av.open(str(write(path, '')), 'w') as container:
        stream = container.add_stream('mpeg4', rate=10, options=dict(bf='2', g='12', qmax='2'))
        stream.width, stream.height = SIZE
        for number in range(frames):
            picture = Image.new('RGB', SIZE, (6 * number,) * 3)
            container.mux(stream.encode(av.VideoFrame.from_image(picture)))
        container.mux(stream.encode())


@pytest.mark.parametrize('suffix', ['mp4', 'avi', 'mkv'])
def test_a_video_file_gives_the_length_the_rate_and_the_pictures(command, suffix):
    write_video(f'im/gate.{suffix}')
    words = LABELS['kitti'](), ultralytics(), '--images', 'im', '--level', 'event'
    document = command.json(
        *words, '--draw', 'drawn', '--report', 'r.html', '--hard-negatives', 'cut'
    )
    assert len(list(Path('cut/images').iterdir())) == 2
    assert_figures(document['metrics'], dict(EXPECTED, false_alarms_per_hour=1800))
    greys = {
        path.stem: Image.open(path).getpixel((300, 220))[0] for path in Path('drawn').glob('*')
    }
    assert greys == pytest.approx(dict(gate_5=30, gate_30=180, gate_31=186), abs=2.5)
    assert 'gate_30, 00:00:03' in Path('r.html').read_text('utf-8')


def test_a_playlist_leads_to_no_other_file(command):
    write_video('im/other.avi')
    write('im/gate.mp4', 'ffconcat version 1.0\nfile other.avi\n')
    assert 'gate.mp4: cannot be read as a video' in command.error(
        mot(), mot_results(), '--images', 'im'
    )


@pytest.mark.parametrize(
    ('inputs', 'expected'),
    [
        ('mot15/gt/TUD-Campus mot15/results/TUD-Campus.txt', dict(tp=209, fp=13, fn=150, events=8)),
        ('mot15/gt mot15/results', dict(tp=913, fp=58, fn=602, events=18, missed_events=0)),
        ('mot17/gt mot17/MPNTrack', dict(tp=4057, fp=102, fn=1268, events=26, missed_events=1)),
    ],
)
def test_motchallenge(real_data, command, inputs, expected):
    paths = (real_data / 'video' / path for path in inputs.split())
    assert_figures(command.json(*paths, *EVENTS)['metrics'], expected)


def test_kitti(real_data, command):
    paths = (real_data / 'video/kitti' / side / '0014.txt' for side in ('label_02', 'CIWT'))
    metrics = command.json(*paths, '--only-classes', 'Car', '--by', 'occluded')['metrics']
    assert [metrics['tp'], *(metrics[f'occluded_{k}/fn'] for k in range(4))] == [333, 27, 17, 77, 1]


@pytest.mark.parametrize(
    ('path', 'expected'),
    [
        ('cvat/traffic.xml', (221, 20, 1740)),
        ('cvat/cyclists_project.xml', (2434, 2, 327)),
        ('coco-vid/mav_vid_val.json', (660, 2, 667)),
    ],
)
def test_real_labels(real_data, command, path, expected):
    document = command.json(real_data / 'video' / path, write('p.json', json.dumps([])), *EVENTS)
    metrics = document['metrics']
    assert (document['inputs']['images'], metrics['events'], metrics['fn']) == expected


def test_a_real_tracker_that_counts_from_1(real_data, command):
    folder = real_data / 'video/kitti'
    rows = [line.split(' ', 1) for line in (folder / 'CIWT/0014.txt').read_text().splitlines()]
    write('0014.txt', '\n'.join(f'{int(frame) + 1} {rest}' for frame, rest in rows))
    assert '--frame-offset -1' in command.error(folder / 'label_02/0014.txt', '0014.txt')
