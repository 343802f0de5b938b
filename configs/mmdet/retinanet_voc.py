"""MMDetection's RetinaNet on PASCAL VOC, scored as VOCMetric scores it."""

_base_ = 'mmdet::pascal_voc/retinanet_r50_fpn_1x_voc0712.py'

val_evaluator = dict(type='mmrotate_falsealarm.FalseAlarmMetric')
test_evaluator = val_evaluator
