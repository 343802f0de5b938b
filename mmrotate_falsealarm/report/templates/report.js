'use strict';
const counts = JSON.parse(document.getElementById('counts').textContent);
const slider = document.getElementById('threshold');

function showThreshold() {
  const stop = Math.round((slider.valueAsNumber - counts.stops[0]) / counts.step);
  document.getElementById('threshold-value').textContent = counts.stops[stop];
  const classes = counts.objects.map((objects, k) => [objects, counts.tp[k][stop], counts.fp[k][stop]]);
  const all = classes.reduce((sum, row) => sum.map((value, k) => value + row[k]));
  const whole = (count) => count.toLocaleString('en-US');
  const percent = (part, of) => (of ? `${((100 * part) / of).toFixed(2)}%` : 'n/a');
  document.querySelectorAll('#live tbody tr').forEach((row, k) => {
    const [objects, tp, fp] = k ? classes[k - 1] : all;
    const figures = {
      tp: whole(tp),
      fp: whole(fp),
      fn: whole(objects - tp),
      miss_rate: percent(objects - tp, objects),
      false_alarm_rate: percent(fp, tp + fp),
      fppi: (fp / counts.images).toFixed(3),
    };
    for (const cell of row.querySelectorAll('td')) cell.textContent = figures[cell.dataset.figure];
  });
}

function filterCrops() {
  const name = document.getElementById('class-filter').value;
  const cause = document.getElementById('cause-filter').value;
  for (const gallery of document.querySelectorAll('.gallery')) {
    const crops = [...gallery.querySelectorAll('figure')];
    for (const crop of crops) {
      crop.hidden = (name && crop.dataset.class !== name) || (cause && crop.dataset.cause !== cause);
    }
    gallery.querySelector('p').hidden = crops.some((crop) => !crop.hidden);
  }
}

slider.addEventListener('input', showThreshold);
for (const filter of document.querySelectorAll('select')) filter.addEventListener('change', filterCrops);
showThreshold();
