"""The words about limits, comparisons and many runs."""

LIMITS = {
    'pass': ('pass', '通过'),
    'fail': ('fail', '不通过'),
    'unproven': ('unproven', '证据不足'),
    'met_pass': ('yes', '是'),
    'met_fail': ('no', '否'),
    'met_unproven': ('unproven', '证据不足'),
    'met_pooled': ('{met} (pooled)', '{met}（沿用总体阈值）'),
    'at_most': ('{rate} <= {value}', '{rate} <= {value}'),
    'of_class': ('{name}: {text}', '{name}：{text}'),
    'limits': ('Limits: {limits}', '指标要求：{limits}'),
    'limits_at_confidence': (
        'Limits: {limits}, at {confidence} confidence',
        '指标要求：{limits}（置信水平 {confidence}）',
    ),
    'bounds_at': (
        'The upper bounds are at {confidence} confidence.',
        '置信上限的置信水平为 {confidence}。',
    ),
    'verdict_line': ('Verdict at {threshold}: {status}', '{threshold} 时的结论：{status}'),
    'judged_at': ('at {threshold}', '判定条件：{threshold}'),
    'would_meet': (
        'On this data, score_thr={value} would meet the limits.',
        '在这批数据上，阈值 {value} 可以达标。',
    ),
    'target_met': ('score_thr={value} meets the limits.', '阈值 {value} 可以达标。'),
    'target_none': ('No threshold meets the limits.', '没有任何阈值能够达标。'),
    'target_nearest': (
        'No threshold meets the limits; the row "all" shows how near one can get.',
        '没有任何阈值能够达标，“全部”一行是最接近的结果。',
    ),
    'target_no_detections': (
        'No threshold meets the limits: there are no detections.',
        '没有任何检测，因此无法达标。',
    ),
    'one_threshold': ('One threshold for all classes:', '所有类别共用的阈值：'),
    'class_thresholds': ('A threshold for each class:', '各类别分别取阈值：'),
    'pooled_explained': (
        'pooled: the class takes the threshold of "all". It has fewer than {count} objects, no '
        'detections or no limit of its own.',
        '目标少于 {count} 个、没有检测或没有指标要求的类别，沿用“全部”的阈值。',
    ),
    'never_shown': (
        'No amount of data can show that the {rate} is 0.',
        '数据再多也无法证明{rate}为 0。',
    ),
    'at_least': ('{rate} >= {value}', '{rate} >= {value}'),
    'reason_beyond_limit': ('The measured figure is beyond the limit.', '实测值不满足指标要求。'),
    'no_findings': (
        'No class has the limited rate, so there is nothing to judge.',
        '没有任何类别具有被限定的指标，无法判定。',
    ),
    'reason_undefined': ('The figure is undefined on this data.', '该指标在这批数据上无定义。'),
    'reason_nothing_kept': (
        'There are objects, and no detection is kept.',
        '数据中有目标，但没有任何检测达到阈值。',
    ),
    'reason_no_bound': ('One scene gives no bound.', '只有一个场景，无法给出置信上限。'),
    'reason_bound_beyond_limit': ('The bound is above the limit.', '置信上限高于指标要求。'),
    'scenes_needed': (
        'Too little data: at the measured rate, about {needed:,} scenes like these would prove it, '
        'not {scenes:,}. From a small set this estimate is often too low.',
        '数据不足：按实测值估计，约需 {needed:,} 个同类场景才能证明，目前有 {scenes:,} 个。'
        '场景较少时，这一估计往往偏低。',
    ),
    'never_enough': (
        'The measured rate is at the limit, so no number of scenes would prove it.',
        '实测值已达到限值，场景再多也无法证明。',
    ),
    'counted_miss_rate': (
        '{errors} of {trials} objects were missed.',
        '{trials} 个目标中有 {errors} 个漏警。',
    ),
    'counted_false_alarm_rate': (
        '{errors} of {trials} alarms were false.',
        '{trials} 个告警中有 {errors} 个是虚警。',
    ),
    'counted_fppi': (
        '{alarms:#false alarm} in {trials} images.',
        '{trials} 张图像中有 {alarms} 个虚警。',
    ),
    'counted_fp_per_km2': (
        '{alarms:#false alarm} over {trials} km² at {gsd}.',
        '{trials} 平方千米内有 {alarms} 个虚警（{gsd}）。',
    ),
    'counted_escape_rate': (
        '{errors} of {trials} bad parts were not flagged.',
        '{trials} 个不良品中有 {errors} 个未被判出。',
    ),
    'counted_overkill_rate': (
        '{errors} of {trials} good parts were flagged.',
        '{trials} 个良品中有 {errors} 个被误判。',
    ),
    'counted_mAP': (
        'The mean over the classes, of all scores. It has no bound.',
        '各类别 AP 的平均值，与置信度阈值无关，没有置信界。',
    ),
    'gsd_given': ('{value} m per pixel', '每像素 {value} 米'),
    'gsd_stated': ("each image's own metres per pixel", '按各图像自身的地面分辨率'),
    'part_is_image': ('each image is one part', '每张图像为一个零件'),
    'part_is_scene': ('the images of a scene are one part', '同一场景的各图像为一个零件'),
    'part_flagged': (
        'a part is bad when it has an object, and flagged when it has any kept detection',
        '含目标的零件为不良品，有任何达到阈值的检测即判为不良',
    ),
    'only_by_class': (
        'No single threshold meets the limits, but one for each class does.',
        '没有任何单一阈值能满足指标要求，但各类别分别取阈值可以满足。',
    ),
    'any_threshold': (
        'There are no detections and no objects, so any threshold meets the limits.',
        '既没有检测也没有目标，任何阈值都满足指标要求。',
    ),
    'all_joint': ('all, thresholds below', '全部（采用下列阈值）'),
    'as_below': ('as below', '见下'),
    'cost_line': ('Cost (FP + miss_cost x FN): {value}', '代价（虚警 + 漏警代价 × 漏警）：{value}'),
    'frames_alike': (
        'Images that follow each other by name share their objects, as the frames of a video do. '
        'They count as one scene, which gives no interval and no pass at a confidence. Say what is '
        'independent with scene_pattern, or with a scene column in attributes.',
        '按名称相邻的图像含有相同的目标，如同视频的连续帧。它们按一个场景计，因此没有置信区间，'
        '也不能在给定置信水平下通过。'
        '请用 scene_pattern 或 attributes 中的 scene 列说明哪些图像相互独立。',
    ),
}


COMPARISON = {
    'gate_worse': ('{b} does not pass: it is worse in {figures}.', '{b} 不通过：{figures}更差。'),
    'gate_beyond_tolerance': (
        '{b} does not pass: it may be worse by more than {tolerance} in {figures}.',
        '{b} 不通过：{figures}变差的幅度可能超过 {tolerance}。',
    ),
    'gate_unjudged': (
        '{b} does not pass: there is no interval to judge {figures} by. An interval takes {count} '
        'scenes, and a figure that is defined.',
        '{b} 不通过：{figures}没有置信区间，无法判定。'
        '置信区间至少需要 {count} 个场景，且指标须有定义。',
    ),
    'gate_within_tolerance': (
        '{b} passes: the intervals rule out that a percentage or mAP is worse by more than '
        '{tolerance}.',
        '{b} 通过：置信区间表明各百分比指标和 mAP 变差的幅度不超过 {tolerance}。',
    ),
    'at_lowest_cost': ("At each model's lowest cost", '在各自代价最低的阈值下'),
    'better': ('better', '更好'),
    'worse': ('worse', '更差'),
    'unclear': ('unclear', '尚无定论'),
    'at_fppi': ('At {value} false alarms an image', '在每图 {value} 个虚警时'),
    'at_same_false_alarms': ('At {count:#false alarm}', '在 {count} 个虚警时'),
    'at_threshold': ('At {threshold}', '当{threshold} 时'),
    'at_best_f1': ("At each model's best F1", '在各自 F1 最高的阈值下'),
    'at_target': ('At the thresholds that meet the limits', '在各自达标的阈值下'),
    'at_nearest': ('At the thresholds nearest to the limits', '在各自最接近达标的阈值下'),
    'answer': (
        '{where}, the miss rate of {b} differs from that of {a} by {points} points ({sure}): '
        '{verdict}.',
        '{where}，{b} 的漏警率与 {a} 相差 {points} 个百分点（{sure}）：{verdict}。',
    ),
    'widened': (
        'The intervals are widened for {count} comparisons, so that the chance of any false '
        'verdict on a figure stays at 5%.',
        '因有 {count} 组对比，置信区间已加宽，使每个指标出现任何错误结论的概率仍为 5%。',
    ),
    'answer_other': ('{b} is {verdict} in: {figures}.', '{b} 在这些指标上{verdict}：{figures}。'),
    'answer_no_objects': (
        'There are no objects, so no model can miss any.',
        '数据中没有目标，无法比较漏警。',
    ),
    'sure_within': ('95% interval {low} to {high}', '95% 置信区间 {low} 至 {high}'),
    'sure_too_few': ('an interval takes {count} scenes', '不足 {count} 个场景，无法给出置信区间'),
    'resamples': (
        'Differences of rates are in percentage points. The intervals rest on {scenes:#scene}.',
        '比率之差以百分点计。置信区间依据 {scenes} 个场景。',
    ),
    'objects_lost': (
        'Lost: {count:#object} that only {a} finds.',
        '丢失：只有 {a} 检出的目标有 {count} 个。',
    ),
    'objects_gained': (
        'Gained: {count:#object} that only {b} finds.',
        '新增：只有 {b} 检出的目标有 {count} 个。',
    ),
    'moved_how': (
        'Why the other model misses them: {causes}. The images: {images}.',
        '另一模型漏警的原因：{causes}。所在图像：{images}。',
    ),
}


RUNS = {
    'name': ('model', '模型'),
    'runs': ('runs', '运行次数'),
    'epoch': ('epoch', '轮次'),
    'iter': ('iteration', '迭代次数'),
    'best_f1': ('best F1', '最高 F1'),
    'axis_epoch': ('Epoch', '轮次'),
    'axis_iter': ('Iteration', '迭代次数'),
    'title_runs': ('{name}', '{name}'),
    'about_seeds': (
        'With several runs, a figure is their mean ± sample standard deviation.',
        '多次运行时，数值为均值 ± 样本标准差。',
    ),
    'runs_unproven': (
        'These files have no digest of their labels, so they cannot show that the runs are '
        'comparable: {names}.',
        '这些文件没有标注的摘要，无法证明各次运行可以相互比较：{names}。',
    ),
    'runs_thresholds': (
        '{dataset}The rates are at different score thresholds: {names}.',
        '{dataset}各模型的置信度阈值不同：{names}。',
    ),
    'runs_repeated': (
        'These have the same detections as another run of their model, and count once: {names}.',
        '这些运行的检测结果与同一模型的另一次运行相同，只计一次：{names}。',
    ),
    'runs_averaged': ('The runs of {name}: {names}', '{name} 的各次运行：{names}'),
    'runs_lacking': ('No test left its figures in: {names}.', '这些位置没有测试结果：{names}。'),
    'runs_earlier': (
        'Where a folder was tested several times, the last test counts: {names}.',
        '同一目录测试过多次时，以最后一次为准：{names}。',
    ),
    'best_marked': ('* marks the best value of each figure.', '* 表示各指标的最优值。'),
    'best_at': (
        'The lowest miss rate is {value}, at {unit} {step}.',
        '漏警率最低为 {value}，出现在{unit} {step}。',
    ),
}
