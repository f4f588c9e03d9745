// The forms that the service draws. Only what the reader has set is sent; the service guesses the rest anew.
"use strict";

const isTyped = (element) => element?.matches("textarea, input[type=text], input[type=date], input[type=range]");

// Leaves alone what has not changed, and the field that is being typed in.
function patch(old, fresh) {
  if (!("holds" in old.dataset)) {
    const focused = old.contains(document.activeElement) ? document.activeElement : null;
    if (old.isEqualNode(fresh)) return;
    if (isTyped(focused)) return replaceNotes(old, fresh);
    const scrolled = old.querySelector(".ticks")?.scrollTop;
    old.replaceWith(fresh);
    fresh.querySelector(".ticks")?.scrollTo(0, scrolled);
    const twins = [...fresh.querySelectorAll("input, select, button")].filter(({ name }) => focused && name === focused.name);
    return (twins.find(({ value }) => value === focused.value) ?? twins[0])?.focus({ preventScroll: true });
  }
  if (fresh.open) old.open = true;
  const wanted = new Map([...fresh.children].map((child) => [child.dataset.key, child]));
  for (const child of [...old.children]) if (!wanted.has(child.dataset.key)) child.remove();
  [...wanted].forEach(([key, child], place) => {
    const there = old.children[place];
    if (there?.dataset.key === key) patch(there, child);
    else old.insertBefore(child, there ?? null);
  });
  while (old.children.length > wanted.size) old.lastElementChild.remove();
}

function replaceNotes(old, fresh) {
  for (const note of old.querySelectorAll("small")) note.remove();
  old.append(...fresh.querySelectorAll("small"));
  old.querySelector("[name]")?.setAttribute("aria-invalid", Boolean(old.querySelector(".problem")));
}

function enliven(form) {
  const answer = document.querySelector("#answer");
  // This entry of the history keeps them, so that Back and a reload bring them again.
  const chosen = new URLSearchParams(history.state?.[form.id] ?? (answer ? location.search : ""));
  let latest = Promise.resolve();

  function choose(name, values) {
    chosen.delete(name);
    for (const value of values.length ? values : [""]) chosen.append(name, value);
    history.replaceState({ ...history.state, [form.id]: chosen.toString() }, "");
  }

  async function show(response) {
    const asked = chosen.toString();
    const text = await (await response).text();
    const fresh = new DOMParser().parseFromString(text, "text/html");
    if (asked !== chosen.toString()) return null;
    const controls = fresh.querySelector("[data-key=controls]");
    if (!controls) throw fresh.querySelector("main .fail") ? new Error(fresh.querySelector("main .fail").textContent) : problemOf(await response, text);
    patch(form.querySelector("[data-key=controls]"), controls);
    return fresh;
  }

  async function redraw() {
    if (!answer) return show(send(form.dataset.live, { method: "POST", body: chosen }));
    const fresh = await show(send(`${form.dataset.live}?${chosen}`));
    if (!fresh) return;
    answer.style.minHeight = `${answer.offsetHeight}px`; // or the page would jump while the plots are drawn
    answer.replaceChildren(...fresh.querySelector("#answer").children);
    await new Promise((resume) => (document.readyState === "complete" ? resume() : addEventListener("load", resume)));
    await drawAll(answer).finally(() => (answer.style = ""));
  }

  function update(first = async () => {}) {
    showProblem(form, null);
    const own = (latest = first().then(redraw).catch((error) => {
      answer?.replaceChildren();
      showProblem(form, error);
    }));
    (answer ?? form).dataset.waiting = "";
    own.then(() => own === latest && delete (answer ?? form).dataset.waiting);
  }

  form.addEventListener("input", ({ target }) => {
    const field = target.dataset.moves ? Object.assign(form.elements.namedItem(target.dataset.moves), { value: target.value }) : target;
    if (isTyped(field)) choose(field.name, [field.value]);
  });
  form.addEventListener("change", ({ target }) => {
    if (target.type === "file") {
      return update(async () => choose(target.name.replace(/:file$/, ""), [(await sendFile("/v1/datasets", target.files[0])).id]));
    }
    if (target.name) choose(target.name, new FormData(form).getAll(target.name));
    update();
  });
  form.addEventListener("click", ({ target }) => {
    const boxes = target.dataset.tick ? [...target.closest("fieldset").querySelectorAll("input")] : [];
    for (const box of boxes) box.checked = target.dataset.tick === "all";
    boxes[0]?.dispatchEvent(new Event("change", { bubbles: true }));
  });
  onSubmit(form, async () => {
    await latest;
    if (answer) return update();
    const response = await send(form.dataset.starts, { method: "POST", body: chosen, headers: { Prefer: "wait=300" } });
    if (response.ok) return goTo(`/runs/${(await response.json()).id}`);
    await show(response);
    const problem = form.querySelector(".problem");
    problem?.scrollIntoView({ block: "center" });
    problem?.parentElement.querySelector("input, select, textarea")?.focus({ preventScroll: true });
  });
  if (history.state?.[form.id]) update();
}

document.querySelectorAll("[data-live]").forEach(enliven);
