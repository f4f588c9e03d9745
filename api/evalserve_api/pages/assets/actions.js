// What the pages do, they do through the public API.
"use strict";

// Paths in these scripts are below this one.
const root = document.documentElement.dataset.root;

async function call(path, options) {
  // A relative URL would inherit a key typed into the address bar, and fetch refuses such URLs.
  const response = await fetch(location.origin + root + path, options);
  if (response.ok) return response.status === 204 ? null : response.json();
  const problem = await response.json().catch(() => ({}));
  throw new Error(problem.detail ?? `The service answered ${response.status}.`);
}

function problemBox(element) {
  return element.closest("[data-reports]").querySelector("[role=alert]");
}

// Goes to the page that `work` returns, or shows near `element` why it could not.
async function act(element, work) {
  if (element.ariaBusy === "true") return;
  const box = problemBox(element);
  box.hidden = true;
  element.ariaBusy = "true";
  try {
    location.assign(root + (await work()));
  } catch (error) {
    element.ariaBusy = "false";
    box.textContent = error instanceof TypeError ? "The service cannot be reached." : error.message;
    box.hidden = false;
    box.scrollIntoView({ block: "nearest" });
  }
}

async function postForRun(path, body) {
  const headers = { "Content-Type": "application/json", Prefer: "wait=1" };
  const run = await call(path, { method: "POST", headers, body });
  return `/runs/${run.id}`;
}

async function followProgress(card) {
  for (;;) {
    try {
      const run = await call(`/v1/runs/${card.dataset.run}`, { headers: { Prefer: "wait=1" } });
      if (run.status !== "queued" && run.status !== "running") return location.reload();
      card.querySelector("h2").textContent = run.status === "queued" ? "Waiting for a worker" : "Running";
      Object.assign(card.querySelector("progress"), { max: run.progress.total, value: run.progress.done });
      card.querySelector("output").value = `${run.progress.done} of ${run.progress.total}`;
    } catch (error) {
      card.querySelector("h2").textContent = error instanceof TypeError ? "Reconnecting" : error.message;
      await new Promise((resume) => setTimeout(resume, 2000));
    }
  }
}

function offerUpload(form) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    act(form, async () => {
      const body = new FormData();
      for (const [name, value] of new FormData(form)) if (value !== "") body.append(name, value);
      return `/datasets/${(await call("/v1/datasets", { method: "POST", body })).id}`;
    });
  });
  const file = form.elements.file;
  // Otherwise choosing the same file again, once it is fixed, would go unnoticed.
  file.addEventListener("click", () => (file.value = ""));
  file.addEventListener("change", () => {
    if (!file.files.length) return;
    form.querySelector(".drop b").textContent = file.files[0].name;
    form.requestSubmit();
  });
}

for (const button of document.querySelectorAll("[data-post]")) {
  button.addEventListener("click", () => act(button, () => postForRun(button.dataset.post, button.dataset.body)));
}
for (const button of document.querySelectorAll("[data-delete]")) {
  button.addEventListener("click", () => {
    if (!confirm(button.dataset.question)) return;
    act(button, () => call(button.dataset.delete, { method: "DELETE" }).then(() => "/"));
  });
}
for (const time of document.querySelectorAll("time")) {
  time.textContent = new Date(time.dateTime).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
}
document.querySelectorAll("#progress").forEach(followProgress);
document.querySelectorAll("#upload").forEach(offerUpload);

// The Back button restores a page as it was left: in the middle of an action.
addEventListener("pageshow", () => document.querySelectorAll("[aria-busy]").forEach((busy) => (busy.ariaBusy = "false")));
