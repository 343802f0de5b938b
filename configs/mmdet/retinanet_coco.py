"""MMDetection's RetinaNet on COCO. Only the type changes, and CocoMetric's options are kept."""

_base_ = 'mmdet::retinanet/retinanet_r50_fpn_1x_coco.py'

val_evaluator = dict(type='mmrotate_falsealarm.FalseAlarmMetric')
test_evaluator = val_evaluator
