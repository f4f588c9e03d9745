// What all pages share: calling the service, showing why it refused, and the parts of a form that apply.
"use strict";

async function send(path, options = {}) {
  const headers = { ...sessionHeaders(), ...options.headers };
  // A relative URL would inherit a key typed into the address bar, and fetch refuses such URLs.
  const response = await fetch(location.origin + root + path, { ...options, headers }).catch(() => {
    throw new Error("The service cannot be reached.");
  });
  if (response.status === 401) {
    location.assign(`${root}/sign-in?next=${encodeURIComponent(location.pathname.slice(root.length) + location.search)}`);
  }
  return response;
}

async function call(path, options) {
  const response = await send(path, options);
  if (response.ok) return response.status === 204 ? null : response.json();
  const problem = await response.json().catch(() => ({}));
  throw Object.assign(new Error(problem.detail ?? `The service answered ${response.status}.`), problem);
}

function unfold(element) {
  for (let part = element.closest("details"); part; part = part.parentElement.closest("details")) part.open = true;
}

function showProblem(element, error) {
  const part = element.closest("[data-reports]");
  const box = [...part.querySelectorAll("[role=alert]")].at(-1);
  Object.assign(box, { hidden: !error, textContent: error?.message ?? "" });
  const named = new Set([...(error?.message.match(/\w+/g) ?? []), ...(error?.errors ?? []).flatMap(({ pointer }) => pointer.split("/"))]);
  for (const control of part.querySelectorAll("details [name]:enabled")) {
    if (named.has(control.dataset.param ?? control.name)) unfold(control);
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

// Shows the parts whose `data-when` has only these words. What is hidden is not sent, and cannot be invalid.
function showWhen(form, words) {
  for (const part of form.querySelectorAll("[data-when]")) {
    part.hidden = !part.dataset.when.split(" ").every((word) => !word || words.has(word));
  }
  for (const control of form.querySelectorAll("input, select, textarea")) control.disabled = Boolean(control.closest("[hidden]"));
}

// Keeps a form's choices with this entry of the history. Gives the function that puts them back, if there are any.
function remember(form) {
  const saved = history.state?.[form.id];
  const controls = () =>
    [...form.elements].filter(({ name }) => name).map((control) => {
      const isBox = control.type === "checkbox" || control.type === "radio";
      return [control, isBox ? `${control.name}=${control.value}` : control.name, isBox ? "checked" : "value"];
    });
  const save = () => {
    const choices = Object.fromEntries(controls().map(([control, key, state]) => [key, control[state]]));
    history.replaceState({ ...history.state, [form.id]: choices }, "");
  };
  // On the document, so that the form's own listeners have had their say.
  for (const event of ["change", "submit"]) document.addEventListener(event, ({ target }) => form.contains(target) && save());
  return saved && (() => controls().forEach(([control, key, state]) => key in saved && (control[state] = saved[key])));
}

const lines = (text) => text.split("\n").map((line) => line.trim()).filter(Boolean);

document.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-post], [data-delete]");
  if (button?.dataset.post) act(button, () => startRun(button.dataset.post, button.dataset.body));
  else if (button && confirm(button.dataset.question)) {
    act(button, () => call(button.dataset.delete, { method: "DELETE" }).then(() => goTo("/", "replace")));
  }
});
// A browser cannot point at a field that is folded away, and would do nothing at all.
document.addEventListener("invalid", ({ target }) => unfold(target), true);
for (const time of document.querySelectorAll("time")) {
  time.textContent = new Date(time.dateTime).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
}
