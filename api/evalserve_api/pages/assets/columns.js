// The form that picks a dataset's columns: it shows what applies to the choices so far.
"use strict";

const form = document.querySelector("#columns");
const [columns, tasks] = [form.dataset.columns, form.dataset.tasks].map((text) => JSON.parse(text));
const columnNamed = new Map(columns.map((column) => [column.name, column]));

const field = (name) => form.elements.namedItem(name);
const boxes = (name) => [...form.querySelectorAll(`input[name=${name}]`)];
const ticked = (name) => boxes(name).filter((box) => box.checked && !box.disabled).map((box) => box.value);
const task = () => tasks[field("task").selectedIndex];
const has = (word) => task().words.includes(word);
const output = () => task().outputs[field("output").value] ?? task().outputs[0];
const isTraining = () => field("goal").value === "train";

function classes() {
  const typed = lines(field("classes").value);
  if (!has("classes") || typed.length) return has("classes") ? typed : [];
  if (!has("label-sets")) return columnNamed.get(field("labels").value)?.labels ?? [];
  return ticked("label_columns").filter((name) => columnNamed.get(name).type !== "other");
}

function taken() {
  const roles = ["groups", "weights", "row_ids", ...(has("outcome") ? ["labels"] : []), ...(has("queries") ? ["queries"] : [])];
  return [...roles.map((role) => field(role).value), ...(has("label-sets") ? ticked("label_columns") : [])];
}

function candidates() {
  const types = { numbers: ["number", "boolean"], classes: ["number", "boolean", "text"], lists: ["other", "text"] }[output().holds];
  const others = taken();
  return columns.filter(({ name, type }) => types.includes(type) && !others.includes(name));
}

function setOptions(select, pairs) {
  const chosen = select.value;
  select.replaceChildren(...pairs.map(([value, text]) => new Option(text, value, false, String(value) === chosen)));
}

// A field for each key. One that is there already keeps its value.
function setFields(id, keys, attributes, guess) {
  const part = form.querySelector(`#${id}`);
  const before = new Map([...part.children].map((label) => [label.firstChild.data, label]));
  if (keys.length === before.size && keys.every((key, place) => part.children[place] === before.get(key))) return;
  part.replaceChildren(
    ...keys.map((key) => {
      if (before.has(key)) return before.get(key);
      const [label, input] = ["label", "input"].map((tag) => document.createElement(tag));
      for (const pair of Object.entries({ ...attributes, name: `${id}:${key}`, required: "", value: guess(key) })) input.setAttribute(...pair);
      label.append(key, input);
      return label;
    }),
  );
}

function offer(name, isOffered) {
  for (const box of boxes(name)) box.disabled = box.parentElement.hidden = !isOffered(box);
}

function showWhatApplies() {
  for (const option of field("task").options) option.disabled = isTraining() && !tasks[option.index].words.includes("fits");
  if (field("task").selectedOptions[0].disabled) field("task").selectedIndex = 0;
  setOptions(field("output"), task().outputs.map(({ text }, place) => [place, text]));
  const { layout, role } = output();
  offer("models", (box) => box.dataset.tasks.split(" ").includes(task().name));
  const models = ticked("models").map((type) => `model:${type}`);
  const words = [field("goal").value, ...task().words, ...models, layout, layout !== "per-class" && "ticked"];
  showWhen(form, new Set([...words, (isTraining() || role.endsWith("scores")) && "gives-scores"]));

  const [others, usable] = [taken(), candidates()];
  offer("outputs", (box) => !isTraining() && usable.includes(columnNamed.get(box.value)));
  offer("features", (box) => isTraining() && !others.includes(box.value) && columnNamed.get(box.value).type !== "other");
  const features = new Set(ticked("features"));
  offer("categorical", (box) => features.has(box.value) && columnNamed.get(box.value).type === "number");
  setOptions(field("positive_label"), [["", "choose…"], ...classes().map((label) => [label, label])]);
  const own = isTraining() ? null : layout;
  setFields("per-class", own === "per-class" ? classes() : [], { list: "column-names" }, (label) => columnFor(label, usable));
  setFields("per-level", own === "per-level" ? ticked("outputs") : [], { type: "number", min: 0, max: 1, step: "any" }, guessLevel);
}

// A change of one field guesses anew those that come after it here.
const GUESSES = {
  labels: () => (field("labels").value = columns.find((column) => column.is_truth)?.name ?? ""),
  task() {
    // A task that cannot be guessed was the reader's choice.
    const truth = columnNamed.get(field("labels").value);
    if (truth && has("fits")) field("task").value = guessTask(truth, columns, tasks).name;
  },
  output() {
    field("output").value = guessOutput(task().outputs, classes(), columns);
    field("queries").value ||= columns.find(({ name }) => /^(query|qid)/i.test(name))?.name ?? "";
    form.querySelector("#per-class").replaceChildren();
  },
  positive_label: () => (field("positive_label").value ||= USUAL_POSITIVES[classes().join()] ?? ""),
  outputs() {
    const guessed = guessModels(output(), classes(), field("positive_label").value, candidates()).map(({ name }) => name);
    if (!areOutputsChosen) for (const box of boxes("outputs")) box.checked = guessed.includes(box.value);
  },
};
let areOutputsChosen = false;

function guessAfter(name) {
  const names = Object.keys(GUESSES);
  showWhatApplies();
  for (const later of name === null || names.includes(name) ? names.slice(names.indexOf(name) + 1) : []) {
    GUESSES[later]();
    showWhatApplies();
  }
}

form.addEventListener("change", ({ target }) => {
  areOutputsChosen = target.name === "outputs" || (areOutputsChosen && !["task", "output"].includes(target.name));
  if (target.name === "output") form.querySelector("#per-class").replaceChildren();
  guessAfter(target.name);
});
form.addEventListener("click", ({ target }) => {
  const own = target.dataset.tick ? [...target.closest("fieldset").querySelectorAll("input:enabled")] : [];
  for (const box of own) box.checked = target.dataset.tick === "all";
  own[0]?.dispatchEvent(new Event("change", { bubbles: true }));
});

const restore = remember(form);
guessAfter(null);
// Each round brings up the fields that depend on those of the round before.
for (const _ of restore ? Object.keys(GUESSES) : []) {
  restore();
  showWhatApplies();
  areOutputsChosen = true;
}
