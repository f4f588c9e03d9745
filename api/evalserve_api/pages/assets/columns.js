// The form that picks a dataset's columns: shows what applies to the choices so far, and builds the request.
"use strict";

const form = document.querySelector("#columns");
const field = (name) => form.elements.namedItem(name);
const boxes = (name) => [...form.querySelectorAll(`input[name=${name}]`)];
const ticked = (name) => boxes(name).filter((box) => box.checked && !box.disabled).map((box) => box.value);
const truth = () => field("truth").selectedOptions[0];
const task = () => field("task").selectedOptions[0].dataset;
// Empty if the column has too many values to be classes.
const labels = () => JSON.parse(truth().dataset.labels);

function holdsClasses(box) {
  const own = JSON.parse([...field("truth").options].find((option) => option.value === box.value).dataset.labels);
  return own.length > 0 && own.every((label) => labels().includes(label));
}

// The server ticks columns by their names. Their values tell scores from predicted classes.
const guessed = boxes("outputs").filter((box) => box.defaultChecked);

function tickGuesses() {
  const wantsClasses = field("output").value === "predictions";
  for (const box of guessed) box.checked = task().holds === "amounts" || holdsClasses(box) === wantsClasses;
}

function truthChanged() {
  const classes = labels();
  const isAmount = truth().dataset.type === "number" && !(classes.length && classes.every((l) => /^-?\d+$/.test(l)));
  const hasTwo = classes.length === 2;
  const suits = ({ dataset }) => dataset.cuts === String(hasTwo) && dataset.holds === (isAmount && !hasTwo ? "amounts" : "classes");
  field("task").value = [...field("task").options].find(suits).value;
  field("output").value = guessed.length && guessed.every(holdsClasses) ? "predictions" : "scores";
  tickGuesses();

  const choices = classes.map((label) => new Option(label, label));
  field("positive_label").replaceChildren(new Option("choose…", ""), ...choices);
  const conventional = { "0,1": "1", "-1,1": "1", "false,true": "true" };
  field("positive_label").value = conventional[classes.join()] ?? "";

  const numbers = boxes("outputs").filter((box) => box.dataset.type === "number" && box.value !== truth().value);
  form.querySelector("#class-scores").replaceChildren(
    ...classes.map((label) => {
      const select = Object.assign(document.createElement("select"), { required: true });
      select.append(new Option("choose…", ""), ...numbers.map((box) => new Option(box.value, box.value)));
      const named = numbers.filter((box) => box.value.toLowerCase().endsWith(label.toLowerCase()));
      if (named.length === 1) select.value = named[0].value;
      const caption = document.createElement("label");
      caption.append(label, select);
      return caption;
    }),
  );
}

function choices() {
  const { holds, cuts } = task();
  const output = holds === "amounts" ? "predictions" : field("output").value;
  const layout = cuts === "false" && output === "scores" ? "column-per-class" : "column-per-model";
  return new Set([field("goal").value, cuts === "true" ? "threshold" : "no-threshold", holds, output, layout]);
}

function offer(box, isOffered) {
  box.disabled = !isOffered;
  box.parentElement.hidden = !isOffered;
}

function showWhatApplies() {
  const chosen = choices();
  for (const part of form.querySelectorAll("[data-when]")) {
    part.hidden = !part.dataset.when.split(" ").every((word) => chosen.has(word));
    for (const control of part.querySelectorAll("select, input")) control.disabled = part.hidden;
  }
  const taken = ["truth", "groups", "weights"].map((name) => field(name).value);
  const needsNumbers = chosen.has("scores") || chosen.has("amounts");
  for (const box of boxes("outputs")) offer(box, !taken.includes(box.value) && (!needsNumbers || box.dataset.type === "number"));
  for (const box of boxes("features")) offer(box, !taken.includes(box.value));
  for (const box of boxes("models")) offer(box, box.dataset.tasks.split(" ").includes(field("task").value));
}

// Null stands for the default.
function given(name, read = String) {
  return field(name).disabled || field(name).value === "" ? null : read(field(name).value);
}

function atLeastOne(name, what) {
  if (!ticked(name).length) throw new Error(`Tick at least one ${what}.`);
  return ticked(name);
}

function evaluation() {
  const chosen = choices();
  const slice = given("slice");
  const request = { labels: truth().value, slices: slice && { [slice.slice(0, 200)]: slice } };
  if (chosen.has("column-per-class")) {
    const selects = [...form.querySelectorAll("#class-scores select")];
    return { ...request, classes: labels(), class_scores: selects.map((select) => select.value) };
  }
  const output = chosen.has("scores") ? "scores" : "predictions";
  const models = atLeastOne("outputs", "column of predictions").map((column) => ({
    name: column.slice(0, 200),
    [output]: column,
    threshold: given("threshold", Number),
  }));
  return { ...request, models };
}

function crossValidation() {
  return {
    dataset: form.dataset.dataset,
    target: truth().value,
    features: atLeastOne("features", "column to learn from"),
    models: atLeastOne("models", "model").map((type) => ({ type })),
    cv: { folds: given("folds", Number) },
    importance: field("importance").checked,
  };
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  act(form, () => {
    const shared = Object.fromEntries(["name", "task", "positive_label", "groups", "weights"].map((name) => [name, given(name)]));
    shared.on_missing = field("drop").checked ? "drop" : "error";
    const [path, request] =
      field("goal").value === "train"
        ? ["/v1/cross-validations", crossValidation()]
        : [`/v1/datasets/${form.dataset.dataset}/evaluations`, evaluation()];
    return postForRun(path, JSON.stringify({ ...shared, ...request }));
  });
});
field("truth").addEventListener("change", truthChanged);
field("output").addEventListener("change", tickGuesses);
form.addEventListener("change", showWhatApplies);
truthChanged();
showWhatApplies();
