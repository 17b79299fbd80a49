"use strict";

const BLUE = "#0072b2", ORANGE = "#d55e00", GREEN = "#009e73", GREY = "#8a93a3", PINK = "#cc79a7";

Chart.defaults.animation = false;
Chart.defaults.maintainAspectRatio = false;
Chart.defaults.font.size = 11;
Chart.defaults.plugins.legend.position = "bottom";
Chart.defaults.plugins.legend.labels.boxWidth = 10;
Chart.defaults.plugins.legend.labels.boxHeight = 10;

// Empties a section of the page, and says what it now shows.
function reset(id, note) {
  const section = document.getElementById(id);
  for (const canvas of section.querySelectorAll("canvas")) Chart.getChart(canvas).destroy();
  section.querySelector(".plots, table").replaceChildren();
  section.querySelector("p").textContent = note;
  return section;
}

function plot(section, type, data, options) {
  const frame = section.querySelector(".plots").appendChild(document.createElement("div"));
  const canvas = frame.appendChild(document.createElement("canvas"));
  canvas.setAttribute("role", "img");
  canvas.setAttribute("aria-label", section.querySelector("h2").textContent);
  new Chart(canvas, {type, data, options});
}

function series(label, color, data, style) {
  return {label, data, borderColor: color, backgroundColor: color, borderWidth: 2, showLine: true, ...style};
}

function axis(text, type = "linear", more = {}) {
  return {type, title: {display: true, text}, ticks: {maxRotation: 0, maxTicksLimit: 8}, ...more};
}

// Chart.js crowds a logarithmic axis with ticks, so keep the powers of ten.
function decadeAxis(text, values) {
  const first = Math.floor(Math.log10(Math.min(...values)));
  const last = Math.max(first + 1, Math.ceil(Math.log10(Math.max(...values))));
  const decades = Array.from({length: last - first + 1}, (_, i) => 10 ** (first + i));
  return markedAxis(text, decades);
}

function markedAxis(text, marks) {
  return axis(text, "logarithmic", {
    min: marks[0], max: marks.at(-1),
    afterBuildTicks: scale => { scale.ticks = marks.map(value => ({value})); },
    ticks: {maxRotation: 0, callback: value => value.toLocaleString("en", {maximumSignificantDigits: 12})},
  });
}

function drawTimes(results, chosen) {
  document.querySelector("#times h2").textContent = `Time against ${results.axis ?? "size"}`;
  if (!chosen.size) return reset("times", "This problem has no measured winner to draw.");
  const family = results.problems.filter(problem => problem.size && problem.family === chosen.family);
  const curve = (label, color, field, only = () => true, style = {}) => series(label, color,
      family.filter(problem => problem[field] && only(problem)).map(problem => ({x: problem.size, y: problem[field]})), style);
  const datasets = [
    curve("tuned", BLUE, "time_us", problem => problem.origin === "measured"),
    curve("shipped", GREEN, "time_us", problem => problem.origin === "shipped"),
    curve(results.baseline ?? "baseline", ORANGE, "baseline_us"),
    curve("default config", GREY, "default_us", undefined, {borderDash: [4, 3], borderWidth: 1}),
  ].filter(dataset => dataset.data.length).map(dataset => ({...dataset, clip: false}));
  const sizes = family.map(problem => problem.size);
  const marks = sizes.length > 1 ? sizes : [sizes[0] / 2, sizes[0], sizes[0] * 2];
  plot(reset("times", chosen.family), "scatter", {datasets},
       {scales: {x: markedAxis(results.axis, marks), y: axis("µs", "linear", {beginAtZero: true})}});
}

// Points are the timed winners. An operation that counts no FLOPs has only the roof of its memory.
function drawRoofline(results, chosen) {
  const timed = results.problems.filter(problem => problem.gbs > 0);
  if (!timed.length) return reset("roofline", "No measured winner has a count of bytes.");
  const computing = timed.filter(problem => problem.tflops > 0 && problem.peak_tflops > 0);
  const {points, roofs, scales} = computing.length ? arithmeticRoofs(results, computing) : memoryRoof(results, timed);
  const dots = (label, color, only, pointRadius) =>
      series(label, color, points.filter(point => only(point.problem)), {showLine: false, borderWidth: 0, pointRadius});
  const datasets = [
    dots("this problem", ORANGE, problem => problem === chosen, 5),
    dots("tuned", BLUE + "99", problem => problem.origin === "measured", 3),
    dots("shipped", GREEN + "99", problem => problem.origin === "shipped", 3),
    ...roofs.map(([label, line], i) => series(label, [GREY, PINK, "#1c2330"][i % 3], line, {pointRadius: 0, borderWidth: 1.5})),
  ].filter(dataset => dataset.data.length);
  const label = ({raw: {problem}, dataset}) =>
      problem ? `${problem.name}: ${percent(problem.share)} of the roof` : dataset.label;
  plot(reset("roofline", `Every measured winner, under the GPU's ${results.gpu_gbs} GB/s.`), "scatter", {datasets},
       {scales, plugins: {tooltip: {callbacks: {label}}}});
}

function arithmeticRoofs(results, problems) {
  const points = problems.map(problem => ({x: 1000 * problem.tflops / problem.gbs, y: problem.tflops, problem}));
  const peaks = [...new Set(problems.map(problem => problem.peak_tflops))].sort((a, b) => a - b);
  const ridge = peak => 1000 * peak / results.gpu_gbs;
  const x = decadeAxis("FLOP per byte", [...points.map(point => point.x), ...peaks.map(peak => 1.5 * ridge(peak))]);
  const y = decadeAxis("TFLOP/s", [...points.map(point => point.y), ...peaks]);
  const roofs = peaks.map(peak => [`${peak.toFixed(0)} TFLOP/s`,
    [x.min, ridge(peak), x.max].map(at => ({x: at, y: Math.min(peak, at * results.gpu_gbs / 1000)}))]);
  return {points, roofs, scales: {x, y}};
}

function memoryRoof(results, problems) {
  const points = problems.map(problem => ({x: problem.gbs * problem.time_us / 1000, y: problem.gbs, problem}));
  const x = decadeAxis("MB moved", points.map(point => point.x));
  const roofs = [["memory", [x.min, x.max].map(at => ({x: at, y: results.gpu_gbs}))]];
  return {points, roofs, scales: {x, y: axis("GB/s", "linear", {beginAtZero: true})}};
}

function drawConvergence({search}) {
  if (!search?.convergence.length) return reset("convergence", "This cache timed no candidate for this problem.");
  const steps = search.convergence.map(([x, y]) => ({x, y}));
  const note = `The best quick time among ${search.candidates} candidates.` +
      (search.is_stale ? " They ran before the operation was last edited." : "") +
      (search.older ? ` ${search.older} of another revision or compiler are left out.` : "");
  const line = series("best so far", BLUE, [...steps, {x: search.candidates, y: steps.at(-1).y}],
                      {stepped: true, clip: false, pointRadius: [...steps.map(() => 2.5), 0]});
  plot(reset("convergence", note), "scatter", {datasets: [line]},
       {scales: {x: decadeAxis("candidates tried", [1, search.candidates]), y: axis("µs")}});
}

// A parameter matters as much as its values' best times differ. The fastest template comes first.
function drawEffects({search}) {
  if (!search?.effects.length) return reset("effects", "No parameter was timed at more than one value.");
  const section = reset("effects", "The best (blue) and the median (grey) quick time in µs at each value. " +
      "A search favours good regions, so medians describe the candidates tried and not the whole space.");
  const effects = search.effects.map(effect => {
    const bests = effect.values.map(([, , best]) => best);
    return {...effect, best: Math.min(...bests), worst: Math.max(...bests)};
  }).sort((a, b) => a.best - b.best || b.worst - a.worst);
  for (const {template, parameter, tried, values} of effects) {
    const column = index => values.map(row => row[index]);
    const title = `${template}: ${parameter}` + (tried > values.length ? ` (best ${values.length} of ${tried})` : "");
    const footer = ([item]) => `${column(1)[item.dataIndex]} candidates`;
    plot(section, "line", {
      labels: column(0),
      datasets: [series("best", BLUE, column(2), {pointRadius: 2}), series("median", GREY, column(3), {pointRadius: 1.5, borderWidth: 1})],
    }, {
      interaction: {mode: "index", intersect: false},
      scales: {x: {grid: {display: false}, ticks: {maxRotation: 0}}, y: {ticks: {maxTicksLimit: 4}}},
      plugins: {legend: {display: false}, title: {display: true, text: title, padding: 4}, tooltip: {callbacks: {footer}}},
    });
  }
}
