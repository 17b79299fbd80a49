"use strict";

const sections = JSON.parse(document.getElementById("data").textContent);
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

function showSection() {
  const results = sections[sectionMenu.selectedIndex];
  document.getElementById("summary").textContent = summary(results);
  problemMenu.replaceChildren(...results.problems.map(problem => new Option(problem.name)));
  problemMenu.onchange = () => showProblem(results.problems[problemMenu.selectedIndex]);
  listWinners(results, showProblem);
  showProblem(results.problems.find(problem => problem.time_us) ?? results.problems[0]);
}

document.getElementById("licence").textContent = document.getElementById("licence-text").textContent;
sectionMenu.append(...sections.map(({op, gpu, gpu_sms}) => new Option(`${op} on ${gpu}, ${gpu_sms} SMs`)));
sectionMenu.onchange = showSection;
showSection();
