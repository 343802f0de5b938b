"""Keep the checkpoint that misses least at a fixed score threshold."""

_base_ = './oriented-rcnn_dota.py'

val_evaluator = dict(score_thr=0.3)
test_evaluator = val_evaluator
# A rate needs rule='less': mmengine cannot tell from the name.
default_hooks = dict(checkpoint=dict(save_best='falsealarm/miss_rate', rule='less'))
