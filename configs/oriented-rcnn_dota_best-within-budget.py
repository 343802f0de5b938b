"""Keep the checkpoint that misses least while at most 20% of its alarms are false."""

_base_ = './oriented-rcnn_dota.py'

val_evaluator = dict(max_false_alarm_rate=0.2)
test_evaluator = val_evaluator
default_hooks = dict(checkpoint=dict(save_best='falsealarm/target_miss_rate', rule='less'))
