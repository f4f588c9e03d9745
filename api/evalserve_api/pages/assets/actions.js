// What all pages share: calling the service, and showing why it refused.
"use strict";

async function send(path, options = {}) {
  const headers = { ...sessionHeaders(), ...options.headers };
  // A relative URL would inherit a key typed into the address bar, and fetch refuses such URLs.
  const response = await fetch(location.origin + root + path, { ...options, headers }).catch(() => {
    throw new Error("The service cannot be reached.");
  });
  if (response.status !== 401) return response;
  await signInAgain();
  return send(path, options);
}

// On the spot, so that the page keeps what was filled in.
function signInAgain() {
  const dialog = document.querySelector("#session");
  if (!dialog.open) dialog.showModal();
  return new Promise((resume, stop) => {
    dialog.addEventListener("close", () => (dialog.returnValue ? resume() : stop(new Error("Your session has ended. Sign in again."))), { once: true });
    dialog.returnValue = "";
  });
}

function problemOf(response, text) {
  const problem = response.headers.get("Content-Type")?.includes("json") ? JSON.parse(text) : {};
  return Object.assign(new Error(problem.detail ?? `The service answered ${response.status}.`), problem);
}

async function call(path, options) {
  const response = await send(path, options);
  if (response.ok) return response.status === 204 ? null : response.json();
  throw problemOf(response, await response.text());
}

function unfold(element) {
  for (let part = element.closest("details"); part; part = part.parentElement.closest("details")) part.open = true;
}

function showProblem(element, error) {
  const part = element.closest("[data-reports]");
  const box = [...part.querySelectorAll("[role=alert]:not(.problem)")].at(-1);
  Object.assign(box, { hidden: !error, textContent: error?.message ?? "" });
  const named = new Set([...(error?.message.match(/\w+/g) ?? []), ...(error?.errors ?? []).flatMap(({ pointer }) => pointer.split("/"))]);
  for (const control of part.querySelectorAll("details [name]:enabled")) {
    if (named.has(control.name)) unfold(control);
  }
  if (error) box.scrollIntoView({ block: "nearest" });
}

// Shows near `element` why `work` failed, if it does.
async function act(element, work) {
  if (element.ariaBusy === "true") return;
  showProblem(element, null);
  element.ariaBusy = "true";
  await work().catch((error) => showProblem(element, error));
  element.ariaBusy = "false";
}

// The form comes with its buttons disabled: sent before this, it would lose what was typed.
function onSubmit(form, work) {
  for (const button of form.querySelectorAll("button")) button.disabled = false;
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    act(form, async () => work(event.submitter));
  });
}

// Stays busy while the browser leaves, so that a second click cannot repeat the action.
function goTo(path, how = "assign") {
  location[how](root + path);
  return new Promise((resume) => addEventListener("pageshow", resume, { once: true }));
}

async function startRun(path, body) {
  const headers = { "Content-Type": "application/json", Prefer: "wait=1" };
  return goTo(`/runs/${(await call(path, { method: "POST", headers, body })).id}`);
}

const lines = (text) => text.split("\n").map((line) => line.trim()).filter(Boolean);

function announce(text) {
  const status = Object.assign(document.querySelector("#status"), { hidden: false, textContent: text });
  clearTimeout(announce.timer);
  announce.timer = setTimeout(() => (status.hidden = true), 8000);
}

for (const form of document.querySelectorAll("#session form")) {
  onSubmit(form, async () => {
    const body = new URLSearchParams([...new FormData(form), ["next", "/healthz"]]);
    if (!(await fetch(`${location.origin}${root}/sign-in`, { method: "POST", body })).ok) throw new Error("That is not a key of this service.");
    form.reset();
    form.parentElement.close("signed in");
  });
}
document.addEventListener("click", ({ target }) => {
  if (target.closest("a[download]")) announce("The download has begun. A large file takes a while to appear.");
  const button = target.closest("[data-post], [data-delete]");
  if (button?.dataset.post) act(button, () => startRun(button.dataset.post, button.dataset.body));
  else if (button && confirm(button.dataset.question)) {
    act(button, () => call(button.dataset.delete, { method: "DELETE" }).then(() => goTo("/", "replace")));
  }
});
// A browser cannot point at a field that is folded away, and would do nothing at all.
document.addEventListener("invalid", ({ target }) => unfold(target), true);
