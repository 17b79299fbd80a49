"use strict";

let sections;
const sectionMenu = document.getElementById("section"), problemMenu = document.getElementById("problem");

function summary({problems, baseline}) {
  const parts = ["measured", "shipped", "predicted"]
      .map(origin => [problems.filter(problem => problem.origin === origin).length, origin])
      .filter(([count]) => count).map(part => part.join(" "));
  const sentences = [`Winners: ${parts.join(", ") || "none"}.`];
  for (const [field, name] of [["baseline_us", baseline ?? "the baseline"], ["default_us", "the default config"]]) {
    const logs = problems.map(problem => speedup(problem, field)).filter(Boolean).map(Math.log);
    if (logs.length) sentences.push(`${times(Math.exp(sum(logs) / logs.length))} the speed of ${name} (geometric mean of ${logs.length}).`);
  }
  const lost = problems.filter(problem => problem.library).length;
  if (lost) sentences.push(`${baseline} wins ${lost}, and is launched there; these figures are of the templates.`);
  return sentences.join(" ");
}

function showProblem(chosen) {
  const results = sections[sectionMenu.selectedIndex];
  problemMenu.selectedIndex = results.problems.indexOf(chosen);
  for (const row of document.querySelectorAll("#winners tbody tr")) row.classList.toggle("chosen", row.problem === chosen);
  drawTimes(results, chosen);
  drawRoofline(results, chosen);
  drawConvergence(chosen);
  drawEffects(chosen);
  listRejections(results, chosen);
}

function showSection(wanted) {
  const results = sections[sectionMenu.selectedIndex];
  document.getElementById("summary").textContent = summary(results);
  problemMenu.replaceChildren(...results.problems.map(problem => new Option(problem.name)));
  problemMenu.onchange = () => showProblem(results.problems[problemMenu.selectedIndex]);
  listWinners(results, showProblem);
  const {problems} = results;
  showProblem(problems.find(problem => problem.name === wanted) ?? problems.find(problem => problem.time_us) ?? problems[0]);
}

// It keeps the reader's place.
function showReport(data) {
  const section = sectionMenu.value, problem = problemMenu.value;
  sections = data;
  sectionMenu.replaceChildren(...sections.map(({op, gpu, gpu_sms}) => new Option(`${op} on ${gpu}, ${gpu_sms} SMs`)));
  sectionMenu.selectedIndex = Math.max([...sectionMenu.options].findIndex(option => option.value === section), 0);
  document.querySelector("main").hidden = !sections.length;
  if (sections.length) showSection(problem);
  else document.getElementById("summary").textContent = "Nothing has been tuned yet.";
}

document.getElementById("licence").textContent = document.getElementById("licence-text").textContent;
sectionMenu.onchange = () => showSection();
showReport(JSON.parse(document.getElementById("data").textContent));
