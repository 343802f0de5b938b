"""SAR ships, judged as a maritime service does: by position, and by false alarms per km²."""

_base_ = './oriented-rcnn_ssdd.py'

val_evaluator = dict(
    _delete_=True,
    type='mmrotate_falsealarm.FalseAlarmMetric',
    criterion='centre',
    gsd=10,  # Metres per pixel. Where images differ, give attributes with a gsd column.
    max_fp_per_km2=0.01,
    score_thr='target',
)
test_evaluator = val_evaluator
default_hooks = dict(checkpoint=dict(save_best='falsealarm/miss_rate', rule='less'))
