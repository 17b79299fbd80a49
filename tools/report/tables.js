"use strict";

// Names come from a file, so they reach the page only as textContent.

const fixed = value => value.toFixed(2);
const percent = share => `${(100 * share).toFixed(0)}%`;
const times = ratio => `${fixed(ratio)}×`;
const speedup = (problem, field) => problem[field] ? problem[field] / problem.time_us : undefined;

// A column has a title and a value, and a format if it holds numbers.
function fillTable(table, columns, items, decorate = () => {}) {
  table.replaceChildren();
  const head = table.createTHead().insertRow(), body = table.createTBody();
  const rows = items.map(item => {
    const row = body.insertRow();
    const values = columns.map(({value, format}) => {
      const cell = row.insertCell(), content = value(item) ?? undefined;
      if (content !== undefined) cell.textContent = format ? format(content) : content;
      if (format) cell.className = "number";
      return content;
    });
    decorate(row, item);
    return {row, values};
  });
  columns.forEach(({title, format}, index) => {
    const heading = head.appendChild(document.createElement("th"));
    if (format) heading.className = "number";
    heading.appendChild(document.createElement("button")).textContent = title;
    heading.onclick = () => {
      const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      for (const other of head.cells) other.removeAttribute("aria-sort");
      heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      rows.sort((a, b) => order(a.values[index], b.values[index], sign));
      for (const {row} of rows) body.append(row);
    };
  });
}

const collator = new Intl.Collator("en", {numeric: true});

// Empty cells go last in both directions.
function order(a, b, sign) {
  if (a === undefined || b === undefined) return (a === undefined) - (b === undefined);
  return sign * (typeof a === "number" ? a - b : collator.compare(a, b));
}

function listWinners(results, choose) {
  const columns = [
    {title: "problem", value: problem => problem.name},
    {title: "origin", value: problem => problem.origin ?? "no winner"},
    {title: "µs", value: problem => problem.time_us, format: fixed},
    {title: "vs default", value: problem => speedup(problem, "default_us"), format: times},
    {title: `vs ${results.baseline ?? "baseline"}`, value: problem => speedup(problem, "baseline_us"), format: times},
    {title: "of roof", value: problem => problem.share || undefined, format: percent},
    {title: "tried", value: problem => problem.search?.candidates, format: String},
    {title: "rejected", value: problem => problem.search && rejectedIn(problem), format: String},
    ...results.problems.some(problem => problem.library) ? [
      {title: "library winner", value: problem => problem.library},
      {title: "its µs", value: problem => problem.library_us, format: fixed},
    ] : [],
    {title: "config", value: problem => problem.template && `${problem.template} ${problem.config}`},
  ];
  fillTable(document.querySelector("#winners table"), columns, results.problems, (row, problem) => {
    row.problem = problem;
    row.classList.toggle("predicted", problem.origin === "predicted");
    row.onclick = () => choose(problem);
  });
}

const sum = values => values.reduce((total, value) => total + value, 0);
const rejectedIn = problem => sum(problem.search?.rejections.map(rejection => rejection.count) ?? []);

const OUTCOMES = {
  wrong: "wrong result", fault: "faulted", timeout: "timed out", no_compile: "did not compile", no_launch: "did not launch",
};

function listRejections(results, chosen) {
  const here = rejectedIn(chosen);
  const section = reset("rejections", `${here} of this problem's ${chosen.search?.candidates ?? 0} candidates were rejected, ` +
      `and ${sum(results.problems.map(rejectedIn))} over all problems.`);
  if (!here) return;
  const rows = chosen.search.rejections.flatMap(({outcome, count, reasons}) => {
    const others = count - sum(reasons.map(reason => reason.count));
    return [...reasons, ...others ? [{count: others, detail: "other reasons"}] : []].map(reason => ({outcome, ...reason}));
  });
  fillTable(section.querySelector("table"), [
    {title: "outcome", value: row => OUTCOMES[row.outcome]},
    {title: "candidates", value: row => row.count, format: String},
    {title: "reason", value: row => row.detail},
    {title: "for example", value: row => row.example},
  ], rows);
}
