"""Oriented R-CNN on the SSDD SAR ships, with figures for small, medium and large ships."""

_base_ = 'mmrotate::oriented_rcnn/oriented-rcnn-le90_r50_fpn_6x_ssdd.py'

val_evaluator = dict(
    type='mmrotate_falsealarm.FalseAlarmMetric',
    score_thr=0.3,
    scale_ranges=[(0, 32), (32, 96), (96, 1000)],
)
test_evaluator = val_evaluator
