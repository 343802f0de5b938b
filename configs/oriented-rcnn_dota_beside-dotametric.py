"""Both evaluators in one run: the log has dota/mAP and falsealarm/mAP."""

_base_ = 'mmrotate::oriented_rcnn/oriented-rcnn-le90_r50_fpn_1x_dota.py'

val_evaluator = dict(
    _delete_=True,
    metrics=[dict(type='DOTAMetric'), dict(type='mmrotate_falsealarm.FalseAlarmMetric')],
)
test_evaluator = val_evaluator
