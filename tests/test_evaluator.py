"""Evaluator, and the entries of other libraries."""

import json
import math
import pickle
import re
import subprocess
import sys
import weakref

import numpy as np
import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import (
    CLASSES,
    ROOT,
    counts,
    found,
    free_port,
    needs,
    quad,
    random_set,
    seeds,
    ship,
    spread_set,
    truth,
    write,
    write_dota,
    write_image,
)

from mmrotate_falsealarm import Evaluator, InputError, compare, evaluate, report

LOOP, MODULE = re.findall(r'```python\n(.*?)```', (ROOT / 'docs/loops.md').read_text('utf-8'), re.S)
UPRIGHT = spread_set(0, 41, width=4)
WRITTEN = {
    'xyxy': lambda b: b,
    'xywh': lambda b: np.hstack([b[:, :2], b[:, 2:] - b[:, :2]]),
    'cxcywh': lambda b: np.hstack([(b[:, :2] + b[:, 2:]) / 2, b[:, 2:] - b[:, :2]]),
}


def changed(records, **changes):
    return [
        {**record, **{k: change(record) for k, change in changes.items()}} for record in records
    ]


def foreign(records, keep_ids=True):
    names = {'bboxes': 'boxes', 'img_id': 'image_id'}
    return [
        {names.get(k, k): v for k, v in r.items() if keep_ids or k != 'img_id'} for r in records
    ]


def collected(predictions, truths, classes=CLASSES, batch=4, **options):
    evaluator = Evaluator(classes, **options)
    for start in range(0, len(truths), batch):
        evaluator.update(predictions[start : start + batch], truths[start : start + batch])
    return evaluator


@given(seeds, st.integers(1, 7), st.booleans(), st.sampled_from(sorted(WRITTEN)))
def test_any_batches_merged_and_pickled_give_the_figures_of_evaluate(
    seed, batch, with_ids, box_format
):
    data = random_set(seed, images=9, width=4, ignored=False, dtype=float)
    written = [
        foreign(changed(side, bboxes=lambda r: WRITTEN[box_format](r['bboxes'])), with_ids)
        for side in data
    ]
    options = dict(batch=batch, box_format=box_format, score_thr=0.3, trust_inputs=True)
    first = collected(*(side[:5] for side in written), **options)
    start = 3 if with_ids else 5  # A sampler repeats some images.
    first.merge(
        pickle.loads(pickle.dumps(collected(*(side[start:] for side in written), **options)))
    )
    expected = evaluate(*data, CLASSES, score_thr=0.3, trust_inputs=True).metrics
    assert first.compute().metrics == pytest.approx(expected, nan_ok=True)


def test_labels_may_be_names_or_the_keys_of_a_dict():
    expected, by_label = (
        evaluate(*UPRIGHT, CLASSES).per_class,
        {'1': 'plane', 4: 'ship', 7: 'small-vehicle'},
    )
    numbered = [changed(side, labels=lambda r: r['labels'] * 3 + 1) for side in UPRIGHT]
    named = changed(UPRIGHT[0], labels=lambda r: [CLASSES[k].upper() for k in r['labels']])
    assert collected(*numbered, by_label).compute().per_class == expected
    assert evaluate(foreign(named, False), numbered[1], by_label).per_class == expected
    with pytest.raises(InputError, match='same classes, labels'):
        Evaluator(CLASSES).merge(Evaluator(by_label))
    with pytest.raises(InputError, match='is not among the labels'):
        evaluate(numbered[0], UPRIGHT[1], by_label)


@pytest.mark.parametrize(
    ('side', 'change', 'cause'),
    [
        (0, dict(labels=lambda r: r['labels'] + 1), 'count from 1'),
        (0, dict(bboxes=lambda r: r['bboxes'] / 1024), 'normalised'),
        (0, dict(bboxes=lambda r: np.column_stack([r['bboxes'], r['scores']])), 'fifth number'),
        (1, dict(bboxes=lambda r: np.column_stack([r['bboxes'], r['labels']])), 'fifth number'),
    ],
)
def test_a_slip_in_the_glue_gives_no_figures(side, change, cause, caplog):
    data = [
        changed(records, **change) if k == side else records for k, records in enumerate(UPRIGHT)
    ]
    for call in (evaluate, lambda found, *rest: compare(found, found, *rest)):
        with pytest.raises(InputError, match=f'{cause}.*trust_inputs'):
            call(*data, CLASSES)
    result = collected(*data, score_thr=0.3, max_fppi=99).compute()
    assert math.isnan(result.metrics['miss_rate']) and result.metrics['limits_met'] == 0
    assert cause in caplog.text and cause in str(result)
    with pytest.raises(InputError, match=cause):
        report.write_table(result, 'never.md')
    assert evaluate(*data, CLASSES, trust_inputs=True).metrics['mAP'] < 0.2


def test_a_box_format_that_fits_only_one_side_is_noticed():
    truths = changed(UPRIGHT[1], bboxes=lambda r: WRITTEN['xywh'](r['bboxes']))
    assert 'x1 y1 x2 y2' in str(collected(UPRIGHT[0], truths, box_format='xywh').compute())


def test_none_of_200_weak_models_is_refused():
    for seed in range(200):
        rng, width = np.random.default_rng(seed), 4 + seed % 2
        found, truths = spread_set(seed, rng.integers(5, 40), rng.uniform(0, 0.5), 3, width)
        shift = rng.normal(0, rng.uniform(0, 15), 2)
        found = changed(
            found,
            bboxes=lambda r, by=shift: (
                r['bboxes'] + (np.tile(by, 2) if r['bboxes'].shape[1] == 4 else [*by, 0, 0, 0])
            ),
            labels=lambda r, rng=rng: np.where(
                rng.random(len(r['labels'])) < 0.5,
                rng.integers(0, 3, len(r['labels'])),
                r['labels'],
            ),
        )
        assert evaluate(found, truths, CLASSES).metrics['mAP'] < 0.6


def test_the_usual_names_are_read_and_near_ones_refused():
    areas, crowds = (lambda r: np.full(len(r['labels']), 5000.0)), (lambda r: r['labels'] == 1)
    ours, theirs, plain = (
        evaluate(UPRIGHT[0], changed(UPRIGHT[1], **fields), CLASSES, protocol='coco').metrics
        for fields in (dict(areas=areas, iscrowd=crowds), dict(area=areas, is_crowd=crowds), {})
    )
    assert (ours['APm'], ours['fn']) == (theirs['APm'], theirs['fn']) != (plain['APm'], plain['fn'])
    for key in ('is_crowded', 'Areas', 'bbox_ignore', 'ignore'):
        with pytest.raises(InputError, match=f'{key!r} is not read; did you mean'):
            evaluate(UPRIGHT[0], changed(UPRIGHT[1], **{key: crowds}), CLASSES)


def test_an_id_cannot_come_again_with_other_ground_truth():
    evaluator = collected(*UPRIGHT)
    with pytest.raises(InputError, match='came again'):
        evaluator.update(UPRIGHT[0][:1], changed(UPRIGHT[1][:1], bboxes=lambda r: r['bboxes'] + 1))
    with pytest.raises(InputError, match='one entry for each image'):
        evaluator.update(UPRIGHT[0][:2], UPRIGHT[1][:1])


@given(seeds)
def test_the_index_leads_back_to_the_box_that_was_given(seed):
    found, truths = random_set(seed, width=4, ignored=False)
    truths = changed(truths, iscrowd=lambda r: np.arange(len(r['labels'])) % 3 == 0)
    result = evaluate(found[::-1], truths, CLASSES, only_classes=CLASSES[1:], trust_inputs=True)
    for listing, records in ((result.detections, found), (result.objects, truths)):
        boxes = {record['img_id']: record['bboxes'] for record in records}
        given = [boxes[key][k, 0] for key, k in zip(listing['img_id'], listing['index'])]
        assert given == listing['x1'].tolist()


def test_data_frames_and_notebooks():
    def frame(records, *more):
        rows = [
            (k, CLASSES[label], *box, *(record[key][place] for key in more))
            for k, record in enumerate(records)
            for place, (label, box) in enumerate(zip(record['labels'], record['bboxes']))
        ]
        rows += [(k,) for k, record in enumerate(records) if not len(record['labels'])]
        return pandas.DataFrame(rows, columns=['image', 'class', 'x1', 'y1', 'x2', 'y2', *more])

    result = evaluate(frame(UPRIGHT[0], 'scores'), frame(UPRIGHT[1]), CLASSES)
    assert result.metrics == pytest.approx(evaluate(*UPRIGHT, CLASSES).metrics)
    assert set(result.objects['img_id']) <= set(range(41))
    found, turned = frame(UPRIGHT[0], 'scores'), frame(UPRIGHT[1]).assign(turn=30)
    by_turn = evaluate(found, turned, CLASSES, by='turn').metrics
    assert by_turn['turn_30/fn'] == result.metrics['fn']
    with pytest.raises(InputError, match="'turn' is not known"):
        evaluate(found, turned.rename(columns=dict(x1='cx', y1='cy', x2='w', y2='h')), CLASSES)
    assert pandas.DataFrame(result.curve)['fp'].tolist() == result.curve.fp.tolist()
    shown = evaluate(*UPRIGHT, ['<b>', 'x', 'y'])._repr_html_()
    assert '&lt;b&gt;' in shown and 'miss rate' in shown and 'write_table' in dir(report)


def test_a_stream_of_entries_is_not_held_whole():
    """Ultralytics' Results come as a stream, because each of them holds its image."""

    class Entry(dict):
        pass

    predictions, truths = spread_set(0)
    given, held = [], []

    def stream():
        for record in predictions:
            held.append(sum(entry() is not None for entry in given))
            given.append(weakref.ref(entry := Entry(record)))
            yield entry

    metrics = evaluate(stream(), truths, CLASSES).metrics
    assert (metrics, max(held)) == (evaluate(predictions, truths, CLASSES).metrics, 1)


def test_it_loads_no_other_library():
    code = (
        "from mmrotate_falsealarm import Evaluator; import sys; assert 'torch' not in sys.modules"
    )
    assert subprocess.run([sys.executable, '-c', code]).returncode == 0


def test_the_plain_loop_of_the_docs_keeps_no_tensor():
    torch = needs('torch')
    found, truths = (
        [{k: torch.tensor(v) for k, v in r.items()} for r in foreign(side, False)]
        for side in UPRIGHT
    )
    names = dict(
        model=torch.nn.Identity(), loader=[(found[:9], truths[:9]), (found[9:], truths[9:])]
    )
    exec(LOOP, names)
    assert names['result'].metrics == evaluate(*UPRIGHT, CLASSES, score_thr=0.3).metrics
    found = changed(
        found, boxes=lambda r: r['boxes'].requires_grad_() * 1, masks=lambda _: torch.ones(9)
    )
    assert b'torch' not in pickle.dumps(collected(found, truths))


def test_the_lightning_module_of_the_docs_in_two_processes(here):
    needs('lightning')
    write('data.pkl', pickle.dumps(list(zip(*map(foreign, UPRIGHT)))))
    script = f"""
import json, pickle, torch
data = pickle.load(open('data.pkl', 'rb'))
loader = torch.utils.data.DataLoader(data, 4, collate_fn=lambda rows: list(zip(*rows)))
quiet = dict(logger=False, enable_progress_bar=False)
trainer = lightning.Trainer(accelerator='cpu', devices=2, strategy='ddp', **quiet)
(logged,) = trainer.validate(Detector(torch.nn.Identity(), {CLASSES}), loader)
json.dump(logged, open(f'rank{{trainer.global_rank}}.json', 'w'))
"""
    write(
        'run.py',
        f'import os\nos.environ.setdefault("MASTER_PORT", "{free_port()}")\n{MODULE}{script}',
    )
    subprocess.run([sys.executable, 'run.py'], check=True)
    expected = evaluate(*UPRIGHT, CLASSES, score_thr=0.3).metrics
    for rank in (0, 1):
        assert json.loads((here / f'rank{rank}.json').read_text()) == pytest.approx(
            expected, rel=1e-6
        )


@pytest.mark.parametrize('width', [4, 5])
def test_real_results_and_detections_give_the_commands_figures(command, here, monkeypatch, width):
    monkeypatch.setenv('YOLO_OFFLINE', 'true')  # No telemetry, and no settings outside this folder.
    monkeypatch.setenv('YOLO_CONFIG_DIR', str(here))
    torch, detections = needs('torch'), needs('supervision').Detections
    make = needs('ultralytics.engine.results').Results
    found, truths = spread_set(0, width=width)
    write_dota(
        *(
            changed(side, bboxes=lambda r: np.reshape([quad(b) for b in r['bboxes']], (-1, 8)))
            for side in (found, truths)
        )
    )
    expected = command.json('labels', 'results', '--score-thr', 0.3)['metrics']

    def results(record):  # The model numbers the classes in another order.
        scores = record.get('scores', np.ones(len(record['labels'])))
        rows = torch.tensor(np.column_stack([record['bboxes'], scores, 2 - record['labels']]))
        kind = {'boxes' if width == 4 else 'obb': rows}
        return make(np.zeros((9, 9, 3), np.uint8), 'a.jpg', dict(enumerate(CLASSES[::-1])), **kind)

    targets = [detections.from_ultralytics(results(record)) for record in truths]
    as_results = list(map(results, found))
    for entries in (as_results, list(map(detections.from_ultralytics, as_results))):
        assert collected(entries, targets, score_thr=0.3).compute().metrics == pytest.approx(
            expected
        )
        assert evaluate(entries, targets, CLASSES, score_thr=0.3).metrics == pytest.approx(expected)


def test_an_id_that_comes_again_has_its_later_predictions():
    evaluator, ships = Evaluator(['ship']), [truth([ship(50)])]
    evaluator.update([found([ship(200)], [0.9])], ships)
    evaluator.update([found([ship(50)], [0.9])], ships)
    assert counts(evaluator.compute().metrics) == (1, 0, 0)


@pytest.mark.parametrize('other', [dict(masks=[np.eye(9, dtype=bool)[::-1]]), dict(difficult=[1])])
def test_an_id_that_comes_again_with_other_masks_or_flags_is_refused(other):
    needs('pycocotools')
    evaluator = Evaluator(['crack'], iou_type='segm')
    crack = dict(
        img_id='a', masks=[np.eye(9, dtype=bool)], labels=[0], difficult=[0], areas=[np.nan]
    )
    for _ in range(2):
        evaluator.update([dict(crack, scores=[1])], [crack])
    with pytest.raises(InputError, match='came again with other ground truth'):
        evaluator.update([dict(crack, scores=[1])], [{**crack, **other}])


def test_the_box_format_applies_to_ignored_boxes_too():
    evaluator = Evaluator(['ship'], box_format='xywh')
    ignored = dict(bboxes_ignore=[[10, 10, 20, 20]], labels_ignore=[0])
    evaluator.update([found([[10, 10, 20, 20]], [0.9])], [truth([], **ignored)])
    assert counts(evaluator.compute().metrics) == (0, 0, 0)


CORNERS = [[10.0, 20, 110, 60], [200, 100, 230, 190]]


def _counts_against(target, boxes=CORNERS):
    evaluator = Evaluator(['ship'], iou_thrs=0.95)
    evaluator.update([dict(boxes=boxes, scores=[0.9, 0.8], labels=[0, 0])], [target])
    return counts(evaluator.compute().metrics)


@pytest.mark.parametrize('kind', ['DetrImageProcessor', 'RTDetrImageProcessor'])
def test_the_targets_of_hugging_faces_processors(kind):
    processor = getattr(needs('transformers'), kind)()
    objects = [dict(bbox=[x, y, r - x, b - y], area=1, category_id=0) for x, y, r, b in CORNERS]
    for annotations, expected in ((objects, (2, 0, 0)), ([], (0, 2, 0))):
        labels = dict(image_id=7, annotations=annotations)
        batch = processor(np.zeros((200, 320, 3), np.uint8), labels, return_tensors='pt')
        assert _counts_against(batch['labels'][0]) == expected


@pytest.mark.parametrize('box_format', ['XYXY', 'XYWH', 'CXCYWH', 'XYWHR', 'CXCYWHR', 'XYXYXYXY'])
def test_torchvisions_boxes_follow_their_format(box_format):
    kinds = needs('torchvision.tv_tensors')
    convert = needs('torchvision.transforms.v2.functional').convert_bounding_box_format
    if not hasattr(kinds.BoundingBoxFormat, box_format):
        pytest.skip('this torchvision has no rotated boxes')
    plain, boxes = 'XYXY', CORNERS
    if box_format in ('XYWHR', 'CXCYWHR', 'XYXYXYXY'):
        plain, boxes = 'XYXYXYXY', [list(quad([x, 90, 80, 20, 0.5])) for x in (60.0, 200.0)]
    given = kinds.BoundingBoxes(np.float32(boxes), format=plain, canvas_size=(200, 320))
    target = dict(boxes=convert(given, new_format=box_format), labels=[0, 0])
    assert _counts_against(target, boxes) == (2, 0, 0)


def test_torchvisions_coco_wrapper_gives_an_empty_image_only_its_id(here):
    datasets = needs('torchvision.datasets')
    needs('torchvision.tv_tensors'), needs('pycocotools')
    images = [dict(id=3, file_name=str(write_image('a.png')))]
    labels = write('gt.json', dict(images=images, annotations=[], categories=[]))
    _, target = datasets.wrap_dataset_for_transforms_v2(datasets.CocoDetection('.', labels))[0]
    assert _counts_against(target) == (0, 2, 0)


@pytest.mark.parametrize('box_format', ['xyxy', 'xywh'])
@pytest.mark.parametrize('kind', [list, lambda rows: np.array(rows, object)])
def test_ragged_boxes_are_refused_at_once_with_their_image(kind, box_format):
    evaluator = Evaluator(['ship'], box_format=box_format)
    evaluator.update([found(CORNERS, [0.9, 0.8])], [truth(CORNERS)])
    ragged = found(kind([[0, 0, 9, 9], [1, 2, 3]]), [0.9, 0.8], img_id='b')
    with pytest.raises(InputError, match=r"image 'b'.* bboxes"):
        evaluator.update([ragged], [truth(CORNERS, img_id='b')])


def test_mlflow_and_tensorboard_take_every_key(here, monkeypatch):
    mlflow, tensorboard = needs('mlflow'), needs('torch.utils.tensorboard')
    reader = needs('tensorboard.backend.event_processing.event_accumulator').EventAccumulator
    predictions, truths = spread_set(0, images=8)
    values = ['<5 m/s', '>5 m/s', 'rain (50%)', 'a?', 'a!', '近岸', '../up', "o'ff: x"]
    attributes = {own['img_id']: {'sea state': value} for own, value in zip(truths, values)}
    options = dict(attributes=attributes, by=['sea state', 'size'], classwise=True)
    metrics = evaluate(predictions, truths, ['c++', 'a/b', 'x,y'], **options).metrics
    assert sum(key.startswith('sea state') and key.endswith('/fn') for key in metrics) == 8
    monkeypatch.setenv('MLFLOW_ALLOW_FILE_STORE', 'true')
    client = mlflow.MlflowClient((here / 'mlruns').as_uri())
    run = client.create_run(client.create_experiment('keys')).info.run_id
    with tensorboard.SummaryWriter('board') as writer:
        for key, value in metrics.items():
            client.log_metric(run, key, value)
            writer.add_scalar(key, value)
    assert client.get_run(run).data.metrics.keys() == metrics.keys()
    assert set(reader('board').Reload().Tags()['scalars']) == metrics.keys()
