import json
import logging
import os
import zipfile
from argparse import Namespace
from pathlib import Path

import numpy as np
import pytest
from support import (
    CLASSES,
    as_samples,
    assert_figures,
    counts,
    found,
    needs,
    quad,
    random_set,
    run_metric,
    run_script,
    ship,
    spread_set,
    truth,
    write,
    write_dota,
)

from mmrotate_falsealarm import InputError, evaluate
from mmrotate_falsealarm.results import evaluation_of
from mmrotate_falsealarm.text.console import FULL, format_figures

torch = needs('torch')
MMLogger = needs('mmengine.logging').MMLogger
METRICS = needs('mmengine.registry').METRICS
FalseAlarmMetric = needs('mmrotate_falsealarm.metric').FalseAlarmMetric

pytestmark = pytest.mark.usefixtures('here')
DATA = random_set(7, images=15, ties=True)
DEVICES = ['cpu', *['cuda'] * torch.cuda.is_available()]


def figures(samples, classes=CLASSES, batch=1, **options):
    metrics = run_metric(FalseAlarmMetric(**options), samples, classes, batch)
    return {key[len('falsealarm/') :]: value for key, value in metrics.items()}


@pytest.fixture
def log(caplog, here):
    logger = MMLogger.get_instance(here.name, log_file=str(here / 'run.log'))
    logger.addHandler(caplog.handler)
    caplog.handler.setLevel(logging.INFO)
    return caplog


def patches():
    """Two patches of one scene, which both see its ship."""
    predictions = [
        found([ship(900), ship(300)], np.float32([0.9, 0.50000006]), img_id='S__1024__0___0'),
        found([ship(76), ship(500)], np.float32([0.8, 0.5]), img_id='S__1024__824___0'),
    ]
    samples = as_samples(predictions, [truth([], img_id=own['img_id']) for own in predictions])
    return [{**sample, 'gt_instances': {}} for sample in samples]


@pytest.mark.parametrize('batch', [1, 4, 15])
@pytest.mark.parametrize('step', [1, -1])
def test_order_and_batch_size_change_nothing(batch, step, log):
    options = dict(score_thr={'ship': 0.7}, iou_thrs=[0.5, 0.75], classwise=True)
    result = evaluate(*DATA, CLASSES, **options)
    assert figures(as_samples(*DATA)[::step], batch=batch, **options) == result.metrics
    assert format_figures(evaluation_of(result), FULL) in log.text


@pytest.mark.parametrize('device', DEVICES)
@pytest.mark.parametrize('dtype', [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_tensors_of_any_precision_on_any_device(dtype, device):
    samples = as_samples(*DATA, dtype, device)
    samples[0]['pred_instances']['scores'].requires_grad_()
    sides = [
        [
            {
                'img_id': own['img_id'],
                **{k + s: v.tolist() for p, s in parts for k, v in own[p].items()},
            }
            for own in samples
        ]
        for parts in (
            [('pred_instances', '')],
            [('gt_instances', ''), ('ignored_instances', '_ignore')],
        )
    ]
    expected = evaluate(*sides, CLASSES).metrics
    del expected['best_f1_score_thr']  # Lists are float64, where another decimal is shortest.
    assert_figures(figures(samples), expected, 0)


@pytest.mark.parametrize('device', DEVICES)
@pytest.mark.parametrize('dtype', [torch.float16, torch.bfloat16, torch.float32])
def test_a_score_passes_its_own_decimal(dtype, device):
    samples = as_samples([found([ship(50)], [0.7])], [truth([ship(50)])], dtype, device)
    assert figures(samples, score_thr=0.7)['tp'] == 1


@pytest.mark.parametrize('ids', [[None] * 15, [3] * 15, [0, 'a', *range(13)], range(15)])
def test_absent_or_repeated_ids_fall_back_on_the_order(ids):
    samples = [{**sample, 'img_id': img_id} for sample, img_id in zip(as_samples(*DATA), ids)]
    assert figures(samples) == evaluate(*DATA, CLASSES).metrics


def test_a_tensor_changed_later_changes_no_figure():
    metric, samples = FalseAlarmMetric(prefix='dota'), as_samples(*DATA)
    metric.dataset_meta = dict(classes=CLASSES)
    metric.process(None, samples)
    for sample in samples:
        sample['pred_instances']['bboxes'].zero_()
    assert metric.evaluate(15)['dota/mAP'] == evaluate(*DATA, CLASSES).metrics['mAP']


@pytest.mark.parametrize('name', ['FalseAlarmMetric', 'mmrotate_falsealarm.FalseAlarmMetric'])
def test_both_names_build(name):
    assert isinstance(METRICS.build(dict(type=name)), FalseAlarmMetric)


@pytest.mark.parametrize(
    ('options', 'message'),
    [
        (dict(eval_mode='voc07'), 'eval_mode'),
        (dict(iou_thr=0.5), 'iou_thrs'),
        (dict(metric='proposal'), 'metric'),
        (dict(metric='segm', merge_patches=True), 'is for boxes'),
        (dict(predict_box_type='obb'), 'predict_box_type'),
        (dict(outfile='x'), "did you mean 'outfile_prefix'"),
        (dict(ann_file='val.json', matching='voc'), "contradicts protocol='coco'"),
        (dict(format_only=True), 'needs outfile_prefix'),
        (dict(merge_patches=True, outfile_prefix='.'), 'exists already'),
        (dict(merge_patches=True, scene_ann_dir='nowhere'), 'does not exist'),
        (dict(scene_ann_dir='.'), 'merge_patches=True'),
        (dict(ignore_difficult=True), 'diff_thr'),
    ],
)
def test_a_wrong_option_fails_when_the_metric_is_built(options, message):
    with pytest.raises(InputError, match=message):
        FalseAlarmMetric(**options)


def test_a_wrong_class_name_fails_before_any_inference():
    with pytest.raises(InputError, match="did you mean 'ship'"):
        FalseAlarmMetric(score_thr={'ships': 0.3}).dataset_meta = dict(classes=CLASSES)


@pytest.mark.parametrize(
    ('field', 'value', 'message'),
    [
        ('gt_instances', {}, "'P000' has no annotations.*LoadAnnotations"),
        ('gt_instances', dict(bboxes=torch.ones(1, 5), labels=torch.tensor([3])), 'P000.*labels'),
        ('pred_instances', dict(bboxes=torch.ones(1, 6)), 'P000.*bboxes'),
    ],
)
def test_bad_data_fails_on_the_first_batch(field, value, message):
    metric = FalseAlarmMetric()
    metric.dataset_meta = dict(classes=CLASSES)
    with pytest.raises(InputError, match=message):
        metric.process(None, [{**as_samples(*DATA)[0], field: value}])


@pytest.mark.parametrize('resized', [True, False])
def test_resized_ground_truth_is_pointed_out(log, resized):
    samples = [{**sample, 'scale_factor': (2.0, 2.0)} for sample in as_samples(*DATA)]
    for sample in samples:  # Otherwise, a model that is merely bad.
        sample['gt_instances']['bboxes'][:, :4] *= 2 if resized else 5
    assert np.isnan(list(figures(samples).values())).all() == resized
    assert ('seems to be resized' in log.text) == resized == ('miss rate' not in log.text)
    assert figures(samples, trust_inputs=True)['recall'] < 0.1


def test_a_doubt_gives_nan_and_the_configs_own_remedy(log):
    predictions, truths = spread_set(0)
    shifted = [{**record, 'labels': (record['labels'] + 1) % 3} for record in predictions]
    metrics = figures(as_samples(shifted, truths), score_thr=0.3, max_fppi=100)
    assert metrics.pop('limits_met') == 0
    assert np.isnan(list(metrics.values())).all()
    assert "List the data set's classes" in log.text
    assert ' --' not in log.text


@pytest.mark.parametrize('change', ['flip', 'resize'])
def test_outside_a_runner_changed_ground_truth_is_not_scored(change):
    samples = as_samples(
        [found([ship(500), ship(900)], [0.9] * 2)], [truth([ship(500), ship(900)])]
    )
    assert figures(samples)['tp'] == 2
    samples[0].update({'flip': True} if change == 'flip' else {'scale_factor': (0.5, 0.5)})
    samples[0]['gt_instances']['bboxes'] = samples[0]['gt_instances']['bboxes'] / 2
    assert np.isnan(figures(samples)['miss_rate'])


def test_an_ann_file_loses_no_class_and_gains_no_image():
    samples = as_samples([found([[0, 0, 9, 9], [50, 0, 59, 9]], [0.9] * 2)], [truth([])])
    head = 'image,class,x1,y1,x2,y2\na,ship,0,0,9,9\nb\nc\n'
    assert figures(samples, ['ship'], ann_file=write('gt.csv', head))['fppi'] == 1
    with pytest.raises(InputError, match='add a row with its name alone'):
        figures(samples, ['ship'], ann_file=write('gt.csv', 'image,x1,y1,x2,y2\nb,0,0,9,9\n'))
    write('gt.csv', head + 'a,ships,90,0,99,9\n')
    with pytest.raises(InputError, match="lacks: ships; did you mean 'ship'"):
        figures(samples, ['ship'], ann_file='gt.csv')
    assert figures(samples, ['ship'], ann_file='gt.csv', only_classes=['ship'])['fn'] == 0


def test_an_ann_file_is_read_as_the_data_set_reads_it_unless_the_config_says(log):
    from mmrotate_falsealarm.hosts.settings import Settings
    from mmrotate_falsealarm.hosts.truth import LabelFiles

    def ignored(dataset=None, **given):
        return LabelFiles(Settings(given), ['ship'], dataset).truth(False).boxes.flags('ignored')[0]

    write('dota/a.txt', '0 0 40 0 60 10 20 10 ship 1\n')
    box = '<bndbox><xmin>1</xmin><ymin>1</ymin><xmax>9</xmax><ymax>9</ymax></bndbox>'
    entry = f'<object><name>ship</name><difficult>1</difficult>{box}</object>'
    write('voc/a.xml', f'<annotation>{entry}</annotation>')
    assert ignored(ann_file='voc') and not ignored(ann_file='voc', ignore_difficult=False)
    assert ignored(Namespace(diff_thr=0), ann_file='dota')
    assert not ignored(Namespace(diff_thr=100), ann_file='dota')
    samples = as_samples([found([[30, 5, 60, 10, 0]], [0.9])], [truth([])])
    assert figures(samples, ['ship'], ann_file='dota', iou_thrs=0.8)['tp'] == 0
    assert 'gives 1 hit, not 0' in log.text


@pytest.mark.parametrize(
    ('options', 'expected'),
    [
        ({}, dict(bbox_mAP=0.50495, bbox_mAP_50=1)),
        (dict(proposal_nums=(100, 1, 10)), dict(bbox_mAP=0.50495, bbox_mAP_50=0.50495)),
        (dict(max_dets=200), dict(bbox_mAP=1, bbox_mAP_50=1, AR200=1)),
        (dict(iou_thrs=[0.3], metric_items=['AR@100']), {'bbox_AR@100': 0.5, 'AP50': None}),
    ],
)
def test_the_caps_are_the_hosts(options, expected, log):
    boxes = [ship(50 * k) for k in range(200)]
    samples = as_samples([found(boxes, np.linspace(0.5, 1, 200))], [truth(boxes)])
    assert_figures(figures(samples, metric='bbox', **options), {**expected, 'fn': 0}, 1e-5)
    assert ('leaves out 100 detections' in log.text) == ('max_dets' not in options)


def test_an_inherited_metric_gives_way_to_options_that_coco_does_not_allow(log):
    options = dict(criterion='centre')
    assert (
        figures(as_samples(*DATA), metric='bbox', **options)
        == evaluate(*DATA, CLASSES, **options).metrics
    )
    assert "mAP is not COCO's" in log.text


def test_normalised_labels_are_refused_as_an_ann_file():
    write('labels/a.txt', '0 0.5 0.5 0.2 0.1\n')
    with pytest.raises(InputError, match='holds normalised coordinates'):
        FalseAlarmMetric(ann_file='labels').dataset_meta = {'classes': ['ship']}


def test_whole_scenes(log):
    write('labels/S.txt', '890 45 910 45 910 55 890 55 plane 0\n0 0 9 0 9 9 0 9 plane 1\n')
    options = dict(merge_patches=True, scene_ann_dir='labels')
    assert counts(figures(patches(), **options)) == (1, 2, 1)
    assert counts(figures(patches(), ignore_difficult=True, **options)) == (1, 2, 0)
    assert 'never name' not in log.text
    write('labels/T.txt', '0 0 9 0 9 9 0 9 ship 0\n')
    assert figures(patches(), **options)['fn'] == 2
    assert 'never name 1 labelled image (T)' in log.text


def test_a_submission_keeps_scores_apart_and_is_never_overwritten(log):
    metric = FalseAlarmMetric(merge_patches=True, outfile_prefix='out/Task1')
    assert run_metric(metric, patches()) == run_metric(metric, patches()[:1]) == {}
    assert 'set scene_ann_dir' in log.text
    assert sorted(os.listdir('out')) == ['Task1', 'Task1_2']
    with zipfile.ZipFile('out/Task1/Task1.zip') as archive:
        assert archive.namelist() == [f'Task1_{name}.txt' for name in CLASSES]
        text = archive.read('Task1_plane.txt').decode()
    assert text == Path('out/Task1/Task1_plane.txt').read_text()
    rows = [line.split() for line in text.splitlines()]
    assert [(*row[:2], *map(float, row[2:])) for row in rows] == [
        ('S', '0.9', *quad(ship(900))),
        ('S', '0.50000006', *quad(ship(300))),
        ('S', '0.5', *quad(ship(1324))),
    ]


@pytest.mark.parametrize('width', [4, 5, 8])
def test_bbox_json_gives_the_same_figures_through_the_command(command, width):
    data = random_set(8, width=width)
    write_dota(*data)
    expected = figures(as_samples(*data), outfile_prefix='out/r', score_thr=0.3)
    words = '--classes', ','.join(CLASSES), '--ignore-difficult', '--score-thr', 0.3
    assert command.json('labels', 'out/r.bbox.json', *words)['metrics'] == expected


def test_files_are_dotametrics():
    theirs = needs('mmrotate.evaluation').DOTAMetric
    samples = [{**sample, 'ignored_instances': {}} for sample in patches()]
    for name, kind in (('ours', FalseAlarmMetric), ('theirs', theirs)):
        assert run_metric(kind(format_only=True, outfile_prefix=name), samples) == {}
        run_metric(kind(format_only=True, outfile_prefix=name, merge_patches=True), samples)
    ours, expected = (json.loads(Path(f'{n}.bbox.json').read_text()) for n in ('ours', 'theirs'))
    assert ours == expected
    columns = range(1, 10)
    ours, expected = (
        np.loadtxt(f'{n}/Task1_plane.txt', usecols=columns) for n in ('ours', 'theirs')
    )
    np.testing.assert_allclose(ours[:, 0], expected[:, 0], atol=0.01)
    corners = [
        [sorted(map(tuple, row.reshape(4, 2))) for row in own[:, 1:]] for own in (ours, expected)
    ]
    np.testing.assert_allclose(*corners, atol=0.01)


def test_a_report_that_cannot_be_written_costs_no_figure(log, here):
    MMLogger.get_instance('unwritable', log_file=str(write('gone/run.log', ''))).addHandler(
        log.handler
    )
    os.rename('gone', 'moved')
    write('gone', 'a file where the folder was')
    assert figures(as_samples(*DATA), report=True) == evaluate(*DATA, CLASSES).metrics
    assert 'could not be written' in log.text


@pytest.mark.parametrize(
    ('first', 'imported'),
    [('mmengine', 'mmrotate_falsealarm'), ('mmrotate_falsealarm', 'mmrotate_falsealarm.metric')],
)
def test_custom_imports_registers_the_short_name(here, first, imported):
    write('config.py', f'custom_imports = dict(imports=[{imported!r}])')
    code = (
        f"import {first}, mmengine; mmengine.Config.fromfile('config.py');"
        "print(type(mmengine.METRICS.build(dict(type='FalseAlarmMetric'))).__name__)"
    )
    assert run_script(here, '-c', code).endswith('FalseAlarmMetric\n')
