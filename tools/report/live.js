"use strict";

// On the service's dashboard: shows its queue, and draws the report again whenever a table is published.

const queuePanel = document.getElementById("queue");
let shownVersion = null, shownJobs = null;

async function ask(path) {
  // A page's URL may hold the token, and fetch refuses such a base.
  const response = await fetch(new URL(path, location.origin + location.pathname));
  if (!response.ok) throw new Error(`it answered ${response.status}`);
  return response.json();
}

function listJobs(jobs) {
  const words = problem => Object.entries(problem).map(pair => pair.join("=")).join(" ");
  const whole = value => Math.round(value).toLocaleString("en");
  fillTable(queuePanel.querySelector("table"), [
    {title: "job", value: job => job.id, format: String},
    {title: "state", value: job => job.state},
    {title: "pass", value: job => job.pass},
    {title: "calls", value: job => job.calls, format: whole},
    {title: "µs to save", value: job => job.saving_us, format: whole},
    {title: "problem", value: job => `${job.op} ${words(job.problem)}`},
    {title: "error", value: job => job.error},
  ], jobs);
}

async function refresh() {
  const status = queuePanel.querySelector("p");
  try {
    const [{counts, jobs}, {current}] = await Promise.all([ask("v1/jobs"), ask("v1/tables")]);
    if (current !== shownVersion) showReport(await ask("v1/report"));
    shownVersion = current;
    const tally = ["running", "queued", "done", "failed"].map(state => `${counts[state]} ${state}`);
    status.textContent = `Table ${current}. Jobs: ${tally.join(", ")}.`;
    // Drawing the same rows again would undo the reader's sorting.
    if (JSON.stringify(jobs) !== shownJobs) listJobs(jobs);
    shownJobs = JSON.stringify(jobs);
  } catch (error) {
    status.textContent = `The service cannot be reached: ${error.message}.`;
  }
  setTimeout(refresh, 1000);
}

document.title = document.querySelector("h1").textContent = "warptune service";
queuePanel.hidden = false;
refresh();
