'use strict';
// Python has computed every count. This script only picks them, divides them and places them.
const data = JSON.parse(document.getElementById('data').textContent);
const one = (selector) => document.querySelector(selector);
const every = (selector, within = document) => [...within.querySelectorAll(selector)];
const filled = (text, values) => text.replace(/\{(\w+)\}/g, (_, name) => values[name]);
let enlarged = null; // The picture that the dialog shows.
let chosen = null; // The label of the class whose curve is shown.

// As Python rounds: an exact tie goes to the even digit, where toFixed would go up.
function fixed(value, places) {
  if (!Number.isFinite(value)) return data.undefined;
  const exact = value.toFixed(places + 40);
  const down = exact.slice(0, -40);
  return /50{39}$/.test(exact) && down.at(-1) % 2 === 0 ? down : value.toFixed(places);
}
const percent = (rate) => (Number.isFinite(rate) ? `${fixed(rate * 100, 2)}%` : data.undefined);

function figuresAt(label, stop) {
  const series = data.slider.series[label];
  const [objects, tp, fp] = [series.objects, series.tp[stop], series.fp[stop]];
  return {
    objects, tp, fp, fn: objects - tp, alarms: tp + fp, detections: series.detections[stop],
    miss_rate: (objects - tp) / objects, false_alarm_rate: fp / (tp + fp),
    fppi: fp / (data.slider.images ?? NaN), recall: tp / objects, precision: tp / (tp + fp),
    scores: data.slider.stops[stop] ?? NaN,
  };
}

function showThreshold() {
  const stop = one('#threshold').valueAsNumber;
  one('#threshold-value').textContent = data.slider.names[stop];
  one('#threshold').setAttribute('aria-valuetext', data.slider.names[stop]);
  one('#reset').disabled = stop === data.slider.start;
  document.body.classList.toggle('moved', stop !== data.slider.start);
  for (const part of every('#live [data-label]')) {
    const figures = figuresAt(part.dataset.label, stop);
    const texts = {
      ...figures, fppi: fixed(figures.fppi, 3),
      miss_rate: percent(figures.miss_rate), false_alarm_rate: percent(figures.false_alarm_rate),
    };
    for (const cell of every('[data-key]', part)) cell.textContent = texts[cell.dataset.key] ?? cell.textContent;
    for (const line of every('[data-text]', part)) line.textContent = filled(line.dataset.text, texts);
  }
  keepSorted();
  every('.plots svg').forEach((svg, k) => mark(svg, data.axes[k], stop));
}

// Put a dot at the threshold on the pooled curve, and draw the chosen class's curve with its dot.
function mark(svg, axes, stop) {
  const add = (parent, name, attributes) => {
    const element = parent.appendChild(document.createElementNS(svg.namespaceURI, name));
    for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
    return element;
  };
  const scale = axes.log ? Math.log : Number;
  const place = (value, axis) => {
    const [[low, high], [start, end]] = [axes.limits[axis].map(scale), axes.places[axis]];
    const shown = axes.log ? Math.max(value, axes.least[axis]) : value;
    return start + Math.min(Math.max((scale(shown) - low) / (high - low), 0), 1) * (end - start);
  };
  svg.querySelector('.marks')?.remove();
  const marks = add(svg, 'g', { class: 'marks' });
  const [x, y] = axes.figures;
  (y === 'rates' ? ['miss_rate', 'false_alarm_rate'] : [y]).forEach((name, second) => {
    const point = (label, at) => {
      const figures = figuresAt(label, at);
      return [place(figures[x], 0), place(figures[name], 1)];
    };
    const isDefined = (at) => at.every(Number.isFinite);
    if (chosen !== null) {
      const points = data.slider.stops.flatMap((thr, at) => (thr === null ? [] : [point(chosen, at)]));
      add(marks, 'polyline', { class: second ? 'second' : '', points: points.filter(isDefined).join(' ') });
    }
    for (const label of chosen === null ? ['all'] : ['all', chosen]) {
      const [cx, cy] = point(label, stop);
      if (isDefined([cx, cy])) add(marks, 'circle', { class: label === 'all' ? '' : 'chosen', cx, cy, r: 4 });
    }
  });
}

function chooseClass(row) {
  const label = row.dataset.label;
  chosen = label === 'all' || label === chosen ? null : label;
  for (const other of every('#classes tr[data-label]')) other.setAttribute('aria-selected', other.dataset.label === chosen);
  one('#chosen').textContent = chosen === null ? '' : row.cells[0].textContent;
  showThreshold();
}

function sortClasses(heading) {
  const column = heading.cellIndex;
  const first = column ? 'descending' : 'ascending';
  const order = heading.getAttribute('aria-sort') === first ? (column ? 'ascending' : 'descending') : first;
  for (const other of every('#classes thead th')) other.removeAttribute('aria-sort');
  heading.setAttribute('aria-sort', order);
  keepSorted();
}

function keepSorted() {
  const heading = one('#classes [aria-sort]');
  if (!heading) return;
  const [body, column] = [one('#classes tbody'), heading.cellIndex];
  const sign = heading.getAttribute('aria-sort') === 'ascending' ? 1 : -1;
  const rows = [...body.rows].sort((a, b) => {
    const [x, y] = [a, b].map((row) => row.cells[column].textContent);
    if (!column) return sign * x.localeCompare(y);
    const [p, q] = [x, y].map(parseFloat);
    return Number.isNaN(p) - Number.isNaN(q) || sign * (p - q) || 0; // Undefined figures come last.
  });
  body.append(...rows);
}

function filterCrops() {
  const [label, cause] = [one('#class-filter').value, one('#cause-filter').value];
  const slice = one('#slice-filter').value;
  const isInSlice = (element) => !slice || JSON.parse(element.dataset.slices).includes(slice);
  for (const image of every('#worst [data-slices]')) image.hidden = !isInSlice(image);
  const passes = (itsLabel, itsCause) => (!label || itsLabel === label) && (!cause || itsCause === cause);
  for (const set of every('.set')) {
    const crops = every('figure', set);
    for (const crop of crops) crop.hidden = !(passes(crop.dataset.label, crop.dataset.cause) && isInSlice(crop));
    let total = 0;
    for (const [itsLabel, causes] of Object.entries(data.totals[set.dataset.number][slice] ?? {})) {
      for (const [itsCause, count] of Object.entries(causes)) total += passes(itsLabel, itsCause) ? count : 0;
    }
    const shown = set.querySelector('.shown');
    const count = crops.filter((crop) => !crop.hidden).length;
    shown.textContent = filled(shown.dataset.text, { shown: count, total });
    set.querySelector('.rest').hidden = count >= total;
  }
}

function onPress(element, action) {
  element.addEventListener('click', () => action(element));
  element.addEventListener('keydown', (event) => {
    if (event.key !== 'Enter') return;
    event.preventDefault(); // Otherwise the same key would press the dialog's button.
    action(element);
  });
}

function enlarge(figure) {
  enlarged = figure;
  one('#enlarged > div').replaceChildren(figure.cloneNode(true));
  one('#wider').disabled = !figure.querySelector('.wide');
  if (!one('#enlarged').open) one('#enlarged').showModal();
}

function leaf(step) {
  const shown = every('section .enlarges').filter((figure) => !figure.closest('[hidden]'));
  enlarge(shown.at((shown.indexOf(enlarged) + step) % shown.length));
}

function refresh() {
  for (const part of every('[data-pair]')) part.hidden = part.dataset.pair !== (one('#pair')?.value ?? '0');
  if (data.slider) showThreshold();
  if (one('#crops')) filterCrops();
}

if (data.slider) {
  one('#reset').addEventListener('click', () => {
    one('#threshold').value = data.slider.start;
    refresh();
  });
  for (const row of every('#classes tr[data-label]')) onPress(row, chooseClass);
}
for (const button of every('#classes thead button')) button.addEventListener('click', () => sortClasses(button.parentElement));
for (const figure of every('.enlarges')) onPress(figure, enlarge);
one('#enlarged').addEventListener('click', (event) => event.target === one('#enlarged') && event.target.close());
// On the document, since a click on the picture takes the focus out of the dialog.
document.addEventListener('keydown', (event) => {
  const step = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 }[event.key];
  if (!step || !one('#enlarged').open) return;
  event.preventDefault();
  leaf(step);
});
for (const button of every('[data-step]')) button.addEventListener('click', () => leaf(Number(button.dataset.step)));
one('#wider').addEventListener('click', () => one('#wider').setAttribute('aria-pressed', one('#enlarged').classList.toggle('wider')));
for (const [number, heading] of every('section:not(.cards) > h2:first-child').entries()) {
  heading.parentElement.id ||= `part-${number}`;
  const link = one('nav').appendChild(document.createElement('a'));
  link.href = `#${heading.parentElement.id}`;
  link.textContent = heading.firstChild.textContent.trim();
}
document.addEventListener('input', refresh);
// After Back, a browser restores the controls without an event, and only after this script has run.
window.addEventListener('pageshow', () => setTimeout(refresh));
refresh();
