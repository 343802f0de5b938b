"""Every note, heading and sentence that the user reads, in English and in Chinese.

Messages of errors stand where they are raised. ``{count:#image}`` gives "1 image" or "2 images".
"""

from . import inputs, page, results, verdicts

LANGUAGES = ('en', 'zh')

GROUPS = [
    results.FIGURES,
    results.TABLES,
    results.SETTINGS,
    results.CAUSES,
    verdicts.LIMITS,
    verdicts.COMPARISON,
    verdicts.RUNS,
    page.PAGE,
    inputs.INPUT,
    inputs.CROSS_CHECK,
    inputs.HOSTS,
]
CATALOGUE = {code: texts for group in GROUPS for code, texts in group.items()}
