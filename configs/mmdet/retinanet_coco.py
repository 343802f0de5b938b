"""MMDetection's RetinaNet on a COCO-style data set, where crowds are ignored regions."""

_base_ = 'mmdet::retinanet/retinanet_r50_fpn_1x_coco.py'

val_evaluator = dict(
    _delete_=True,  # Drops CocoMetric's ann_file: the ground truth comes from the data loader.
    type='mmrotate_falsealarm.FalseAlarmMetric',
    matching='coco',
    eval_mode='area',
)
test_evaluator = val_evaluator
