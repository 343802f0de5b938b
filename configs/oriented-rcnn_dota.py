"""Oriented R-CNN on DOTA, with the two rates beside mAP."""

_base_ = 'mmrotate::oriented_rcnn/oriented-rcnn-le90_r50_fpn_1x_dota.py'

val_evaluator = dict(type='mmrotate_falsealarm.FalseAlarmMetric')
test_evaluator = val_evaluator  # Without this line, testing keeps the base config's evaluator.
