// The runs that are ticked for a comparison. This tab keeps them from one page of a list to the next.
"use strict";

for (const form of document.querySelectorAll("#compare")) {
  const key = `evalserve picks ${root} ${shown.project}`;
  const boxes = [...form.elements].filter(({ name }) => name === "run");
  const picks = new Map(JSON.parse(sessionStorage.getItem(key) ?? "[]")); // each run's task

  const showPicks = () => {
    sessionStorage.setItem(key, JSON.stringify([...picks]));
    const [task] = picks.values();
    for (const box of boxes) Object.assign(box, { checked: picks.has(box.value), disabled: Boolean(task) && box.dataset.task !== task });
    form.querySelector("output").textContent = picks.size ? `${picks.size} ticked. Only runs of one task can be compared.` : "";
    form.querySelector("[type=reset]").hidden = !picks.size;
  };
  for (const box of boxes) {
    box.addEventListener("change", () => {
      if (box.checked) picks.set(box.value, box.dataset.task);
      else picks.delete(box.value);
      showPicks();
    });
  }
  form.addEventListener("reset", () => {
    picks.clear();
    showPicks();
  });
  onSubmit(form, () => {
    if (!picks.size) throw new Error("Tick the runs first.");
    sessionStorage.removeItem(key);
    return goTo(`/comparisons?${new URLSearchParams([...picks.keys()].map((id) => ["run", id]))}`);
  });
  showPicks();
}
