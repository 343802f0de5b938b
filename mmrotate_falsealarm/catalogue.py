"""Every note, heading and sentence that the user reads, in English and in Chinese.

Messages of errors stand where they are raised. ``{count:#image}`` gives "1 image" or "2 images".
"""

LANGUAGES = ('en', 'zh')

_FIGURES = {
    'miss_rate': ('miss rate', '漏警率'),
    'false_alarm_rate': ('false alarm rate', '虚警率'),
    'fppi': ('FPPI', '每图虚警数'),
    'fp_per_km2': ('FP per km²', '每平方千米虚警数'),
    'escape_rate': ('escape rate', '漏检率'),
    'overkill_rate': ('overkill rate', '过杀率'),
    'mAP': ('mAP', 'mAP'),
    'f1': ('F1', 'F1'),
    'tp': ('TP', '命中'),
    'fp': ('FP', '虚警'),
    'fn': ('FN', '漏警'),
    'formula_miss_rate': ('FN / (TP + FN)', '漏警 /（命中 + 漏警）'),
    'formula_false_alarm_rate': ('FP / (TP + FP)', '虚警 /（命中 + 虚警）'),
    'formulas': (
        'miss rate = FN / (TP + FN); false alarm rate = FP / (TP + FP); FPPI = FP / images',
        '漏警率 = 漏警 /（命中 + 漏警）；虚警率 = 虚警 /（命中 + 虚警）；'
        '每图虚警数 = 虚警 / 图像数',
    ),
}

_RUNS = {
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
        'The rates of {dataset} are at different score thresholds: {names}.',
        '{dataset} 上各模型的置信度阈值不同：{names}。',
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

_TABLES = {
    'class_mean': ('class mean', '各类别平均'),
    'about_means': (
        'The rates of "all" are pooled over all boxes. AP is always a mean of the classes.',
        '“全部”一行的比率按所有框汇总计算；AP 始终是各类别的平均值。',
    ),
    'undefined': ('n/a', '无定义'),
    'class': ('class', '类别'),
    'cause': ('cause', '原因'),
    'ground_truths': ('objects', '目标数'),
    'detections': ('detections', '检测数'),
    'image': ('image', '图像'),
    'slice': ('slice', '分组'),
    'figure': ('figure', '指标'),
    'measured': ('measured', '实测值'),
    'errors': ('errors', '错误数'),
    'trials': ('out of', '总数'),
    'interval': ('95% interval', '95% 置信区间'),
    'miss_rate_interval': ('95% interval', '95% 置信区间'),
    'false_alarm_rate_interval': ('95% interval', '95% 置信区间'),
    'iou_thr': ('IoU', 'IoU 阈值'),
    'score_thr': ('score_thr', '置信度阈值'),
    'protocol_name': ('protocol', '评测协议'),
    'requirement': ('requirement', '指标要求'),
    'upper_bound': ('upper bound', '置信上限'),
    'scenes': ('scenes', '场景数'),
    'verdict': ('verdict', '结论'),
    'threshold_for': ('threshold for', '适用类别'),
    'met': ('met', '是否达标'),
    'a': ('{a}', '{a}'),
    'b': ('{b}', '{b}'),
    'difference': ('{b} - {a}', '{b} - {a}'),
    'miss_rate_a': ('miss rate {a}', '{a} 漏警率'),
    'miss_rate_b': ('miss rate {b}', '{b} 漏警率'),
    'fp_a': ('FP {a}', '{a} 虚警'),
    'fp_b': ('FP {b}', '{b} 虚警'),
    'all': ('all', '全部'),
    'all_by_class': ('all, own thresholds', '全部（各用各的阈值）'),
    'as_above': ('as above', '同上'),
    'mean': ('mean', '平均'),
    'unknown': ('unknown', '未知'),
    'unmatched': ('unmatched', '未匹配'),
    'range': ('{low} to {high}', '{low} 至 {high}'),
    'range_open': ('{low} and up', '{low} 及以上'),
    'best_f1_row': ('{value} (best F1)', '{value}（F1 最高）'),
    'by_size': ('size', '尺寸（像素）'),
    'by_scale': ('size', '尺寸（像素）'),
    'by_aspect': ('aspect', '长宽比'),
    'by_angle': ('angle', '角度'),
    'by_density': ('density', '每图目标数'),
    'amount_of': ('{amount} {unit}', '{amount} {unit}'),
    'unit_image': ('images', '张图像'),
    'unit_scene': ('scenes', '个场景'),
    'trials_fp_per_km2': ('km²', '平方千米'),
    'trials_escape_rate': ('{unit} with an object', '{unit}（有目标）'),
    'trials_overkill_rate': ('{unit} without any', '{unit}（无目标）'),
    'too_few_scenes': ('too few scenes', '场景太少'),
    'no_trials_miss_rate': ('no objects', '没有目标'),
    'no_trials_false_alarm_rate': ('no detections', '没有检测'),
    'no_trials_escape_rate': ('no objects', '没有目标'),
    'no_trials_overkill_rate': ('none is empty', '没有良品'),
    'comma': ('{first}, {second}', '{first}、{second}'),
    'semicolon': ('{first}; {second}', '{first}；{second}'),
    'and': ('{first} and {second}', '{first}，且{second}'),
}

_SETTINGS = {
    'score_from_lowest_cost': ('score >= {value} (lowest cost)', '置信度 >= {value}（代价最低）'),
    'protocol': ('{name} protocol', '{name} 评测协议'),
    'criteria': ('criterion {value}', '匹配准则 {value}'),
    'criterion_centre': ('criterion centre (inside the object)', '匹配准则：中心点落在目标内'),
    'criterion_distance': (
        'criterion {name} (pixels between centres)',
        '匹配准则：中心距离小于 {amount} 像素',
    ),
    'criterion_cover': (
        'criterion {name} (share on the object)',
        '匹配准则：检测框至少有 {amount} 的面积落在目标上',
    ),
    'iou_from': ('IoU >= {value}', 'IoU >= {value}'),
    'iou_above': ('IoU > {value}', 'IoU > {value}'),
    'all_scores': ('all scores', '不设置信度阈值'),
    'score_from': ('score >= {value}', '置信度 >= {value}'),
    'score_from_best_f1': ('score >= {value} (best F1)', '置信度 >= {value}（F1 最高）'),
    'score_from_target': (
        'score >= {value} (for the limits)',
        '置信度 >= {value}（按指标要求选取）',
    ),
    'score_from_same_false_alarms': (
        'score >= {value} (as many false alarms as the baseline)',
        '置信度 >= {value}（虚警数不超过基线模型）',
    ),
    'others': ('others {value}', '其他类别 {value}'),
    'any': ('any', '不限'),
    'matching': ('{name} matching', '{name} 匹配规则'),
    'ap_by_11points': ('AP by 11points', 'AP 按 11 点插值'),
    'ap_by_101points': ('AP by 101points', 'AP 按 101 点插值'),
    'ap_by_area': ('AP by area', 'AP 按曲线下面积'),
    'duplicates_ignored': ('duplicates ignored', '重复检测不计虚警'),
    'legacy_pixel': ('legacy +1 pixel', '宽高各加 1 像素'),
    'regions_ignored': ('ignoring {names}', '忽略区域：{names}'),
    'images': ('{count:#image}', '{count} 张图像'),
    'images_from_scenes': (
        '{count:#image} from {scenes:#scene}',
        '{count} 张图像，来自 {scenes} 个场景',
    ),
    'scenes_merged': (
        '{count:#scene} merged at NMS IoU {iou}',
        '{count} 个场景，按 NMS IoU {iou} 合并',
    ),
    'one_scene': (
        'One scene is too little data for a confidence interval.',
        '只有一个场景，数据不足以给出置信区间。',
    ),
    'intervals_rest_on': (
        'The intervals rest on {miss:#scene} with objects and {alarm} with detections.',
        '置信区间依据 {miss} 个含目标的场景和 {alarm} 个含检测的场景。',
    ),
    'best_f1_line': (
        'Best F1 {f1} at score >= {score_thr}: miss rate {miss_rate}, '
        'false alarm rate {false_alarm_rate}',
        '置信度 >= {score_thr} 时 F1 最高，为 {f1}：漏警率 {miss_rate}，虚警率 {false_alarm_rate}',
    ),
}

_LIMITS = {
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
        'not {scenes:,}.',
        '数据不足：按实测值估计，约需 {needed:,} 个同类场景才能证明，目前有 {scenes:,} 个。',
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

_COMPARISON = {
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

_CAUSES = {
    'duplicate': ('duplicate', '重复检测'),
    'wrong_class': ('wrong class', '类别错误'),
    'poor_overlap': ('poor overlap', '定位不准'),
    'background': ('background', '背景误检'),
    'low_score': ('low score', '置信度低'),
    'shared_box': ('shared box', '与邻近目标共用一框'),
    'undetected': ('undetected', '未检出'),
    'why_false_alarm_duplicate': (
        'It fits an object of its class that a higher score had already found.',
        '与同类目标匹配，但该目标已被置信度更高的检测命中。',
    ),
    'why_false_alarm_wrong_class': (
        'It fits an object of another class.',
        '与另一类别的目标匹配。',
    ),
    'why_false_alarm_poor_overlap': (
        'It lies on or inside an object of its class, but does not fit it well enough.',
        '落在某个同类目标上或目标内部，但未达到匹配要求。',
    ),
    'why_false_alarm_background': (
        'No labelled object of its class is there.',
        '该处没有已标注的同类目标。',
    ),
    'why_miss_low_score': (
        'It was found, but with a score below the threshold.',
        '已被检出，但置信度低于阈值。',
    ),
    'why_miss_shared_box': (
        'A kept detection of its class fits it, but went to a neighbour.',
        '有同类检测与它匹配，但该检测已分给邻近的目标。',
    ),
    'why_miss_wrong_class': (
        'A kept detection of another class fits it, and is no hit itself.',
        '与它匹配的检测给出了别的类别。',
    ),
    'why_miss_poor_overlap': (
        'A kept detection of its class lies on or inside it, but does not fit it well enough.',
        '有同类检测落在它上面或内部，但未达到匹配要求。',
    ),
    'why_miss_undetected': (
        'No kept detection of its class is there.',
        '该处没有达到阈值的同类检测。',
    ),
}

_PAGE = {
    'title_report': ('Detection report', '目标检测评测报告'),
    'title_acceptance': ('Acceptance report', '目标检测验收报告'),
    'title_comparison': ('Comparison of models', '模型对比报告'),
    'title_figures': ('The figures', '评测结果'),
    'title_classes': ('By class', '各类别结果'),
    'title_iou': ('By IoU threshold', '各 IoU 阈值下的结果'),
    'title_coco': (
        "COCO's twelve figures, over all scores",
        'COCO 的十二项指标（与置信度阈值无关）',
    ),
    'title_extra': ('Further rates', '其他指标'),
    'title_by': ('By {name}', '按{name}分组'),
    'title_trade_off': ('Other thresholds', '其他阈值'),
    'title_verdict': ('Requirements', '指标要求'),
    'title_targets': ('The threshold for the limits', '满足指标要求的阈值'),
    'title_curves': ('Misses against false alarms', '漏警与虚警的权衡'),
    'title_where': ('Where the errors are', '错误出在哪里'),
    'title_why': ('Why the errors happen', '错误的原因'),
    'title_matrix': ('Confusion matrix', '混淆矩阵'),
    'title_worst': ('Images with the most errors', '错误最多的图像'),
    'title_crops': ('The errors, seen', '错误样例'),
    'title_false_alarm': ('False alarms', '虚警'),
    'title_miss': ('Misses', '漏警'),
    'title_side_by_side': ('Side by side', '指标对比'),
    'title_what_changed': ('What changed most', '变化最大之处'),
    'title_changes': ('By {name}', '按{name}对比'),
    'title_lost': ('Lost: only {a} finds these', '丢失：只有 {a} 检出'),
    'title_gained': ('Gained: only {b} finds these', '新增：只有 {b} 检出'),
    'causes_by_class': ('{kind} by class and cause', '各类别的{kind}原因'),
    'date': ('Date', '日期'),
    'data': ('Data', '数据'),
    'data_size': (
        '{images:#image}, {scenes:#scene}, {objects:#object}',
        '{images} 张图像，{scenes} 个场景，{objects} 个目标',
    ),
    'method': ('Method', '评测方法'),
    'options': ('Options', '参数'),
    'version': ('Version', '版本'),
    'command': ('Command', '命令'),
    'as_scored': ('the data as it was scored', '实际参与评测的数据'),
    'tested_by': ('Tested by', '测试人（签字）'),
    'accepted_by': ('Accepted by', '验收人（签字）'),
    'about_unproven': (
        'A requirement is unproven when the measured rate meets it and its bound does not.',
        '实测值达标而置信上限未达标时，结论为“证据不足”。',
    ),
    'no_bounds': (
        'The measured rates are judged as they are. No confidence was set, so there are no bounds.',
        '未设定置信水平，因此直接按实测值判定，不计算置信上限。',
    ),
    'threshold_from_data': (
        'The threshold was chosen on this same data. For an acceptance, choose it on other images.',
        '该阈值是在这批数据上选出的。正式验收时，应在另一批图像上选定阈值。',
    ),
    'reset': ('Reset', '复位'),
    'card_miss': ('{errors} of {trials} objects were missed', '{trials} 个目标中漏掉 {errors} 个'),
    'card_false_alarm': (
        '{errors} of {trials} alarms were false',
        '{trials} 次报警中有 {errors} 次是虚警',
    ),
    'card_interval': (
        '95% interval at {threshold}: {ends}',
        '95% 置信区间：{ends}，对应{threshold}',
    ),
    'card_fppi': ('{value} false alarms per image (FPPI)', '平均每张图像 {value} 个虚警'),
    'card_lamr': ('Log-average miss rate: {value}', '对数平均漏警率：{value}'),
    'card_best_f1': (
        'Best F1: {value}, at score >= {score_thr}',
        'F1 最高为 {value}（置信度 >= {score_thr}）',
    ),
    'mean_of_ious': ('mean of {count} IoU thresholds', '{count} 个 IoU 阈值的平均'),
    'over_all_scores': ('over all scores', '与置信度阈值无关'),
    'about_counts': (
        'A detection that finds an object is a true positive (TP), any other is a false positive '
        '(FP), and an object that nothing finds is a false negative (FN).',
        '检出了目标的检测记为命中，其余检测记为虚警，没有被检出的目标记为漏警。',
    ),
    'about_intervals': (
        'They hold for new scenes like these, if the model was not trained on these.',
        '只要模型没有用这些数据训练过，该区间就适用于同类的新场景。',
    ),
    'about_class_table': (
        'Click a heading to sort. Click a class to see its own curves. AP is over all scores.',
        '点击表头可排序，点击类别可查看它的曲线。AP 与置信度阈值无关。',
    ),
    'about_curves': (
        'A higher score threshold gives fewer false alarms and more misses. The curves are for all '
        'classes together, and the dots mark the threshold shown above.',
        '阈值越高，虚警越少，漏警越多。曲线是所有类别的总体结果，圆点对应上方显示的阈值。',
    ),
    'about_two_curves': (
        'The dots mark the thresholds at which the models are compared.',
        '圆点是两个模型参与对比时的阈值。',
    ),
    'about_matrix': (
        'Rows are true classes and columns are predicted ones. A false alarm and a miss that fit '
        'each other make one entry. "Unmatched" holds all other errors, whatever their cause.',
        '行是真实类别，列是预测类别。相互匹配的一个虚警和一个漏警合为一项；'
        '其余错误无论原因，都计入“未匹配”。',
    ),
    'most_errors_only': (
        'Only the {count} classes with the most errors are shown.',
        '只列出错误最多的 {count} 个类别。',
    ),
    'no_objects': (
        'The labels hold no objects, so there is no curve and no F1.',
        '标注中没有任何目标，因此没有曲线和 F1。',
    ),
    'no_detections': (
        'There are no detections, so there is no curve and no F1.',
        '没有任何检测，因此没有曲线和 F1。',
    ),
    'clearly_worse': ('These slices are clearly worse than the whole:', '以下分组明显差于总体：'),
    'none_clearly_worse': (
        'No slice is clearly worse than the whole.',
        '没有哪个分组明显差于总体。',
    ),
    'slice_worse': (
        '{by} {name}: {rate} {value}, against {pooled} overall',
        '{by} {name}：{rate} {value}，总体为 {pooled}',
    ),
    'crops_shown': ('{shown} of {total} shown', '共 {total} 个，显示 {shown} 个'),
    'check_labels': (
        'The most confident come first. A confident "background" alarm is often a real object '
        'whose label is missing, so check these before blaming the model.',
        '按置信度从高到低排列。置信度很高的“背景误检”往往是漏标的真实目标，请先核对标注。',
    ),
    'key_hit': ('hit', '命中'),
    'key_false_alarm': ('false alarm', '虚警'),
    'key_miss': ('missed object', '漏警目标'),
    'key_partner': ('the box that the caption quotes', '说明中引用的框'),
    'key_object': ('other object', '其他目标'),
    'key_detection': ('other detection', '其他检测'),
    'close': ('Close', '关闭'),
    'arrow_keys': ('The arrow keys go to the next picture.', '按方向键可切换图片。'),
    'further_classes': ('other classes', '其他类别'),
    'notes_at': (
        'The figures in these notes are at {threshold}.',
        '这些说明中的数字对应{threshold}。',
    ),
    'see_the_rest': (
        'To see the rest, list all errors in a file, or draw them on the images:',
        '如需查看其余错误，可把全部错误列入文件，或绘制在图像上：',
    ),
    'no_pictures': (
        'The images were not given, so there are no pictures of the errors.',
        '未提供图像，因此没有错误样例。',
    ),
    'pictures_unopened': (
        '{count:#image} with errors could not be opened, and are not shown: {ids}.',
        '有 {count} 张含错误的图像无法打开，未予显示：{ids}。',
    ),
    'made_by': (
        'Made by mmrotate_falsealarm {version}.',
        '由 mmrotate_falsealarm {version} 生成。',
    ),
    'axis_fppi': ('False alarms per image (FPPI)', '每图虚警数'),
    'axis_miss_rate': ('Miss rate', '漏警率'),
    'axis_false_alarm_rate': ('False alarm rate', '虚警率'),
    'axis_recall': ('Recall', '召回率'),
    'axis_precision': ('Precision', '精确率'),
    'axis_scores': ('Score threshold', '置信度阈值'),
    'axis_rates': ('Rate', '比率'),
    'all_classes': ('all classes', '所有类别'),
    'other_classes': ('smaller classes', '其他类别'),
    'limit_of': ('{rate} limit', '{rate}上限'),
    'line_target': ('meets the limits: {value}', '达标阈值：{value}'),
    'line_best_f1': ('best F1: {value}', 'F1 最高：{value}'),
}

_INPUT = {
    'format_masks': ('PNG masks', 'PNG 掩码'),
    'of_masks': ('masks', '按掩码评估'),
    'false_pixels': ('False pixel rate (Fa): {value}', '虚警像素率（Fa）：{value}'),
    'masks_unscored': (
        'The predictions have masks too, and their boxes are scored. For the masks, set iou_type '
        "to 'segm' (--iou-type segm).",
        '预测结果还含有掩码，此处评估的是框。如需评估掩码，请把 iou_type 设为 segm。',
    ),
    'masks_as_boxes': (
        'Not everything has a mask, so the boxes around the predicted masks are scored.',
        '并非所有目标都有掩码，因此评估的是预测掩码的外接框。',
    ),
    'mended': (
        'Objects: {added} added, {changed} changed, {removed} removed.',
        '目标：新增 {added} 个，修改 {changed} 个，删除 {removed} 个。',
    ),
    'hard_negatives': (
        'Cut {count:#patch}, of at most {most:,}. Mend the labels before you train on them, and '
        'never cut them from a test set.',
        '已裁出 {count} 个图块（最多 {most:,} 个）。请先修正标注再用于训练，且不要从测试集中裁取。',
    ),
    'labelme_unseen': (
        'The images of {count:#LabelMe file} were not found. Put them into that folder under the '
        'names in imagePath, or write the files again with --images.',
        '有 {count} 个 LabelMe 文件找不到图像。请按 imagePath 中的名称把图像放入该目录，'
        '或加上 --images 重新生成。',
    ),
    'compiling': (
        'Compiling for this machine, which takes some seconds. Later runs start at once.',
        '正在为本机编译，需要几秒钟。以后的运行会立即开始。',
    ),
    'format_texts': ('a text file for each image', '每张图像一个文本文件'),
    'format_xml': ('an XML file for each image', '每张图像一个 XML 文件'),
    'format_columns': ('a table with --columns', '用 --columns 说明的表格'),
    'format_tasks': ('Task1, Task2 or comp4_det files', 'Task1、Task2 或 comp4_det 文件'),
    'labels': ('labels', '标注'),
    'predictions': ('predictions', '预测结果'),
    'read_labels': (
        'Ground truth: {format}, {objects:#object} in {images:#image}.',
        '标注：{format}，{images} 张图像，共 {objects} 个目标。',
    ),
    'read_predictions': (
        'Predictions: {format}, {detections:#detection}.',
        '预测结果：{format}，共 {detections} 个检测。',
    ),
    'passed_over': (
        'Did not read {count:#other file} in {path}: {files}.',
        '{path} 中另有 {count} 个文件未读取：{files}。',
    ),
    'titles': (
        'Skipped a title in {count:#file}, such as {text} in {file}.',
        '跳过了 {count} 个文件中的标题行，如 {file} 中的 {text}。',
    ),
    'flagged_shapes': (
        'Did not count {count:#shape} with the flag false_alarm as labels. '
        'Clear the flag to accept one.',
        '有 {count} 个形状带有 false_alarm 标记，未计为标注。取消该标记即可计入。',
    ),
    'lines': (
        'Did not count the lines, which have no area: {names}.',
        '线段没有面积，未计入：{names}。',
    ),
    'labels_without_image': (
        'Did not read {count:#label file} without an image: {files}.',
        '有 {count} 个标注文件没有对应的图像，未读取：{files}。',
    ),
    'ids_coco': (
        'The numbers of the predicted classes are read as the ids of categories.',
        '预测类别的编号按 COCO 类别 id 读取。',
    ),
    'ids_from-0': (
        'The numbers of the predicted classes are read as counting from 0.',
        '预测类别的编号按从 0 开始读取。',
    ),
    'ids_from-1': (
        'The numbers of the predicted classes are read as counting from 1.',
        '预测类别的编号按从 1 开始读取。',
    ),
    'ids_names': (
        'The numbers of the predicted classes are read as names.',
        '预测类别的编号按类别名称读取。',
    ),
    'classes_numbered': (
        'The classes are numbers; name them with --classes.',
        '类别只有编号，可用 --classes 给出名称。',
    ),
    'classes_in_order': (
        'Labels follow the order of the categories: {names}.',
        '类别编号按标注文件中的顺序：{names}。',
    ),
    'difficult_counted': (
        'Difficult objects: {count} (counted, as in MMRotate; see --ignore-difficult).',
        '困难目标 {count} 个（与 MMRotate 一样计入评测，参见 --ignore-difficult）。',
    ),
    'difficult_ignored': (
        'Difficult objects: {count} (ignored).',
        '困难目标 {count} 个（已忽略）。',
    ),
    'as_in_training': (
        "The labels are read as a training's data loader reads them.",
        '标注按训练时数据加载器的方式读取。',
    ),
    'quads_matter': (
        "Some labels are no rectangles. MMRotate's loader makes them rectangles, so its log would "
        'have {other:#hit}, not {now}. For those figures, add --as-in-training.',
        '部分标注不是矩形。MMRotate 的加载器会把它们变成矩形，因此日志中的命中数是 {other} '
        '而不是 {now}。如需日志中的结果，请加上 --as-in-training。',
    ),
    'quads_in_file': (
        "Some labels in ann_file are no rectangles, and are scored as written. MMRotate's loader "
        'makes them rectangles, which gives {other:#hit}, not {now}.',
        'ann_file 中的部分标注不是矩形，按原样评估。MMRotate 的加载器会把它们变成矩形，'
        '此时命中数是 {other} 而不是 {now}。',
    ),
    'loaded_already': (
        "The pickle's labels came through the data loader, so --as-in-training changes nothing. "
        "For VOCMetric's figures, add --use-legacy-coordinate.",
        'pickle 中的标注已经过数据加载器，--as-in-training 不再改变它们。'
        '如需 VOCMetric 的结果，请加上 --use-legacy-coordinate。',
    ),
    'capped': (
        "COCO's mAP leaves out {count:#detection} beyond the best {cap} of an image and class. The "
        'rates count them.',
        'COCO 的 mAP 只取每图每类的前 {cap} 个检测，略去了 {count} 个；各项比率仍计入它们。',
    ),
    'no_difficulty': (
        '--ignore-difficult has no effect: these labels mark no difficulty.',
        '这些标注没有困难标记，--ignore-difficult 不起作用。',
    ),
    'horizontal_objects': (
        'The labels are horizontal and the predictions are not, so a box that is turned to fit its '
        'object well may still have a low IoU.',
        '标注是水平框而预测结果不是，因此即使旋转框与目标贴合，IoU 也可能偏低。',
    ),
    'horizontal': (
        'The predictions are horizontal, so each object is the horizontal box around it.',
        '预测结果是水平框，因此每个目标都取其外接水平框。',
    ),
    'skipped': (
        'Skipped the predictions on {count:#image} without labels.',
        '跳过了 {count} 张无标注图像上的预测。',
    ),
    'counted_as_background': (
        'Counted {count:#image} without labels as background.',
        '{count} 张无标注的图像按纯背景计入。',
    ),
    'untested_empty': (
        'Left out {count:#empty image} that the model was not tested on.',
        '有 {count} 张空图像未参与测试，未计入。',
    ),
    'pictures_unlabelled': (
        '{count:#image} in the folder have no label file, and do not count. If they are empty, add '
        '--unlabelled background.',
        '文件夹中有 {count} 张图像没有标注文件，未计入。如果它们不含目标，'
        '请加上 --unlabelled background。',
    ),
    'pictures_lacking': (
        'The folder {folder} (--images) lacks {count:#labelled image}: {ids}.',
        '文件夹 {folder}（--images）中缺少 {count} 张已标注的图像：{ids}。',
    ),
    'images_unknown': (
        'The labels leave out empty images, so their number is not known, and FPPI is undefined. '
        'Give the folder of the images with --images.',
        '标注不包含空图像，图像总数未知，因此无法计算每图虚警数。请用 --images 给出图像文件夹。',
    ),
    'images_untested': (
        'The predictions never name {count:#labelled image} ({names}). That explains '
        '{misses:#miss}, {share:.0%} of all.',
        '有 {count} 张已标注的图像没有任何预测（{names}），由此产生 {misses} 个漏警，'
        '占全部漏警的 {share:.0%}。',
    ),
    'classes_absent': (
        'There are no results for {count:#class} ({names}). That explains {misses:#miss}, '
        '{share:.0%} of all.',
        '有 {count} 个类别没有任何结果（{names}），由此产生 {misses} 个漏警，'
        '占全部漏警的 {share:.0%}。',
    ),
    'left_out': (
        'Left out {count:#prediction} with a label outside the class list.',
        '有 {count} 个预测的类别不在类别列表中，未计入。',
    ),
    'keeps_nothing': (
        'score_thr keeps nothing: the highest score is {highest:.4g}.',
        '阈值过高，没有保留任何检测：最高置信度为 {highest:.4g}。',
    ),
    'columns_unused': (
        'Did not use these columns of {file}: {names}.',
        '{file} 中的这些列未使用：{names}。',
    ),
    'rows_repeated': (
        'Left out {count:#row} that repeat another, as Ultralytics does.',
        '与 Ultralytics 一样，略去了 {count} 个重复的行。',
    ),
    'tasks_undone': (
        'Left out {count:#task} without an annotation.',
        '有 {count} 个任务尚未标注，未计入。',
    ),
    'visdrone_others': (
        "Left out {count:#box} of the category 0 or 'others', as VisDrone's toolkit does.",
        '与 VisDrone 的评测工具一样，略去了 {count} 个类别为 0 或 others 的框。',
    ),
    'crowds': (
        'Crowds: {count} (never missed, and detections on them are no false alarms). If these are '
        'single objects, as in masks that CVAT exports, set their iscrowd to 0.',
        '群体标注 {count} 个（不计漏警，其上的检测也不计虚警）。如果它们其实是单个目标'
        '（如 CVAT 导出的掩码），请把 iscrowd 改为 0。',
    ),
    'regions': (
        'Regions to ignore: {count} (detections on them are no false alarms).',
        '忽略区域 {count} 个（其上的检测不计虚警）。',
    ),
    'attributes_unknown': (
        'The attributes have {count:#row} for no known image: {ids}.',
        '属性表中有 {count} 行找不到对应的图像：{ids}。',
    ),
    'area_unknown': (
        'FP per km² leaves out {count:#image} whose gsd or size is absent or absurd: {ids}.',
        '有 {count} 张图像的分辨率或尺寸缺失或不合理，未计入每平方千米虚警数：{ids}。',
    ),
    'not_drawn': (
        '{count:#image} could not be opened, and were not drawn: {ids}.',
        '有 {count} 张图像无法打开，未绘制：{ids}。',
    ),
    'drawing_colours': (
        'In the pictures, hits are yellow, false alarms are red-orange and misses are blue.',
        '图中黄色为命中，橙红色为虚警，蓝色为漏警。',
    ),
    'drawn_before': (
        'The folder also holds {count:#picture} that this run did not draw.',
        '文件夹中还有 {count} 张图片不是本次绘制的。',
    ),
    'labelme_kept': (
        'Kept {count:#LabelMe file} that the folder already had.',
        '已存在的 {count} 个 LabelMe 文件保持不变。',
    ),
}

_CROSS_CHECK = {
    'misread': (
        'Read in another way, a sample of the images has {other} objects found instead of {now}. '
        '{remedy}',
        '换一种方式读取，抽样图像中检出的目标会从 {now} 个变为 {other} 个。{remedy}',
    ),
    'sentences': ('{first} {second}', '{first}{second}'),
    'seems_normalised': (
        'The {side} seem to have normalised coordinates, and the other side pixels.',
        '{side}的坐标似乎已归一化，而另一方以像素为单位。',
    ),
    'mend_normalised': (
        'Add --normalised, with --images for the sizes.',
        '请加上 --normalised，并用 --images 提供图像尺寸。',
    ),
    'mend_normalised_in_code': (
        "Multiply them by each image's width and height.",
        '请乘以每张图像的宽和高。',
    ),
    'seems_angles': ('The angles seem to be in another unit.', '角度单位似乎不对。'),
    'mend_angles': ('Add --angles {unit}.', '请加上 --angles {unit}。'),
    'mend_angles_in_code': (
        'Convert them from {unit} to clockwise radians.',
        '请把角度从 {unit} 换算为顺时针的弧度。',
    ),
    'seems_counter_clockwise': (
        'The predicted angles seem to turn counter-clockwise.',
        '预测的角度似乎以逆时针为正。',
    ),
    'mend_counter_clockwise': ('Change their sign.', '请将其取反。'),
    'seems_xywh': ('Each bbox seems to be {layout}.', 'bbox 似乎是 {layout}。'),
    'mend_xywh': (
        "Write it as COCO's x y w h, or as CSV with a header.",
        '请改为 COCO 的 x y w h，或改存为带表头的 CSV。',
    ),
    'mend_xywh_in_code': (
        "Convert those of the {side} to x1 y1 x2 y2, or to the Evaluator's box_format.",
        '请把{side}的框转换为 x1 y1 x2 y2，或 Evaluator 的 box_format 所指的格式。',
    ),
    'seems_fifth': (
        'The boxes of the {side} seem to be x1 y1 x2 y2 with a score or a label, and five numbers '
        'are read as cx cy w h angle.',
        '{side}的框看起来是 x1 y1 x2 y2 加上置信度或类别，而五个数会按 cx cy w h angle 读取。',
    ),
    'mend_fifth': ('Leave out the fifth number.', '请去掉第五个数。'),
    'seems_resized': (
        'The ground truth seems to be resized while the predictions are not.',
        '标注似乎经过了缩放，而预测没有。',
    ),
    'mend_resized': (
        'Give the label files as the ground truth instead, or put LoadAnnotations after Resize in '
        'the test pipeline.',
        '请改用标注文件，或在测试流程中把 LoadAnnotations 放到 Resize 之后。',
    ),
    'mend_resized_in_code': (
        'Put LoadAnnotations after Resize in the test pipeline, or set ann_file to the labels.',
        '请在测试流程中把 LoadAnnotations 放到 Resize 之后，或用 ann_file 指定标注文件。',
    ),
    'seems_flipped': (
        'Some images were flipped, and outside a Runner it is not known which boxes were flipped '
        'back.',
        '部分图像经过了翻转，而在 Runner 之外无法得知哪些框已经翻转回来。',
    ),
    'mend_flipped': (
        'Remove RandomFlip from the test pipeline, or test with a Runner.',
        '请从测试流程中去掉 RandomFlip，或用 Runner 进行测试。',
    ),
    'seems_from_1': (
        'The predicted classes seem to count from 1 ({swaps}).',
        '预测类别似乎从 1 开始编号（{swaps}）。',
    ),
    'mend_from_1': (
        'Add --category-ids from-1, or mend the order of --classes.',
        '请加上 --category-ids from-1，或调整 --classes 的顺序。',
    ),
    'seems_from_0': (
        'The predicted classes seem to count from 0 ({swaps}).',
        '预测类别似乎从 0 开始编号（{swaps}）。',
    ),
    'mend_from_0': (
        "Give the model's classes with --classes, and add --category-ids from-0.",
        '请用 --classes 给出模型的类别，并加上 --category-ids from-0。',
    ),
    'seems_class_order': (
        'The classes seem to be in another order ({swaps}).',
        '类别顺序似乎不对（{swaps}）。',
    ),
    'mend_class_order': (
        "Give the model's order with --classes, and say what its numbers are with --category-ids.",
        '请用 --classes 给出模型的类别顺序，并用 --category-ids 说明编号方式。',
    ),
    **dict.fromkeys(
        ['mend_from_1_in_code', 'mend_from_0_in_code', 'mend_class_order_in_code'],
        (
            "List the data set's classes in the order in which the model was trained, so that "
            'both sides give a class the same label.',
            '请按模型训练时的顺序列出数据集的 classes，使双方的类别编号一致。',
        ),
    ),
    'seems_image_order': (
        'The detections of most images fit the objects of another image.',
        '多数图像的检测与另一张图像的目标吻合。',
    ),
    'mend_image_order': (
        'Give --image-list in the order that was tested, or mend the image ids.',
        '请用 --image-list 给出测试时的图像顺序，或修正图像 id。',
    ),
    'mend_image_order_in_code': (
        'Test again on this data set, as the results must follow its order of images.',
        '结果必须与数据集的图像顺序一致，请在这个数据集上重新测试。',
    ),
    'classes_swapped': (
        'Most detections of some classes lie on objects of one other class ({swaps}). Check the '
        'names under which the results were saved.',
        '某些类别的检测大多落在另一类别的目标上（{swaps}）。请核对保存结果时使用的类别名称。',
    ),
}

_HOSTS = {
    'doubt_in_run': (
        'The figures are NaN, because they would probably be wrong. {doubt} If the input is right '
        'as it is, set trust_inputs=True.',
        '结果很可能有误，因此记为 NaN。{doubt}如果输入确实无误，请设置 trust_inputs=True。',
    ),
    'not_coco': (
        "COCO's protocol does not allow {names}, so mAP is not COCO's, and there is no bbox_mAP.",
        'COCO 评测协议不允许 {names}，因此 mAP 不是 COCO 的 mAP，也没有 bbox_mAP。',
    ),
    'map_is_voc': (
        "mAP is PASCAL VOC's. For COCO's, as CocoMetric gives it, set metric='bbox'.",
        "这里的 mAP 按 PASCAL VOC 计算。如需 CocoMetric 的 mAP，请设置 metric='bbox'。",
    ),
    'proposal_nums_rules': (
        'max_dets has no effect, because proposal_nums sets the cap to {cap}.',
        'proposal_nums 已把上限设为 {cap}，max_dets 不起作用。',
    ),
    'categories_unscored': (
        "The file's other categories are not among the classes, and are not scored: {names}.",
        '标注文件中的这些类别不在类别列表中，未参与评测：{names}。',
    ),
    'other_splits': (
        'Left out the labels of {count:#image} outside the data set.',
        '有 {count} 张图像不在数据集中，其标注未计入。',
    ),
    'empty_change_map': (
        'They make mAP {ours:.4f}. The stock {name} leaves them out and gives {stock:.4f}, as '
        'filter_empty_gt=True would here.',
        '计入后 mAP 为 {ours:.4f}。原版 {name} 不计入空图像，得到 {stock:.4f}；'
        '设置 filter_empty_gt=True 可得到相同结果。',
    ),
    'boxes_only': (
        'Proposals are not scored. For {names}, keep CocoMetric beside this metric.',
        '这里不评测候选框。如需 {names}，请同时保留 CocoMetric。',
    ),
    'coco_recall_levels': (
        "As in CocoMetric, AP is COCO's, by 101 points. For eval_mode='11points', "
        'set protocol=None.',
        "替换 COCO 评测器时，AP 按 COCO 的 101 点计算。如需 eval_mode='11points'，"
        '请设置 protocol=None。',
    ),
    'only_submission': (
        'merge_patches alone only writes a submission. For figures, set scene_ann_dir to the '
        'labelTxt folder of the whole scenes.',
        '只设置 merge_patches 时仅生成提交文件。如需评测，'
        '请把 scene_ann_dir 设为整幅场景的 labelTxt 文件夹。',
    ),
    'empty_counted': (
        '{count} of the {images} images are empty, and false alarms on them count.',
        '{images} 张图像中有 {count} 张不含目标，其上的虚警同样计入。',
    ),
    'empty_filtered': (
        '{count} of the {images} images are empty. filter_empty_gt=True may have left out others, '
        'with their false alarms.',
        '{images} 张图像中有 {count} 张不含目标。'
        'filter_empty_gt=True 可能已去掉其他空图像及其虚警。',
    ),
}

CATALOGUE = {
    **_FIGURES,
    **_TABLES,
    **_RUNS,
    **_SETTINGS,
    **_LIMITS,
    **_COMPARISON,
    **_CAUSES,
    **_PAGE,
    **_INPUT,
    **_CROSS_CHECK,
    **_HOSTS,
}
