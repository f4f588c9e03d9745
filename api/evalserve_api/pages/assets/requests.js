// From the form that picks columns to a request of the API.
"use strict";

const LONGEST_NAME = 200;

// Null stands for the default.
function given(name, read = String) {
  return field(name).disabled || field(name).value === "" ? null : read(field(name).value);
}

function atLeastOne(name, what) {
  if (!ticked(name).length) throw new Error(`Tick at least one ${what}.`);
  return ticked(name);
}

const valuesIn = (id) => [...form.querySelectorAll(`#${id} input`)].map((input) => input.value);

function evaluation() {
  const { role, layout, holds } = output();
  const own = ["queries", "better", "direction", ...JSON.parse(form.dataset.ownColumns)];
  const request = Object.fromEntries(["labels", "score_type", ...task().words.filter((word) => own.includes(word))].map((name) => [name, given(name)]));
  if (has("label-sets")) {
    const named = atLeastOne("label_columns", "column of true labels");
    request.labels = named.length === 1 ? named[0] : named;
  } else if (layout === "per-class" || holds === "lists") request.classes = classes();
  if (layout === "per-class") return { ...request, [role]: valuesIn("per-class") };
  const chosen = atLeastOne("outputs", "column of predictions");
  if (layout === "per-level") return { ...request, [role]: chosen, quantiles: valuesIn("per-level").map(Number) };
  return { ...request, models: chosen.map((column) => ({ name: column.slice(0, LONGEST_NAME), [role]: column })) };
}

// A number, true, false or a list; anything else is a word.
function parameter(text) {
  return /^([-\d[]|true$|false$)/.test(text) ? parsed(text, text) : text;
}

function parsed(text, what) {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new Error(`${what} cannot be read as json: ${error.message}`);
  }
}

function model(type) {
  const set = [...form.querySelectorAll("[data-param]")].filter(({ dataset, value }) => dataset.model === type && value.trim());
  const params = Object.fromEntries(set.map(({ dataset, value }) => [dataset.param, parameter(value.trim())]));
  return { type, params, calibrate: given(`${type}.calibrate`) };
}

function crossValidation() {
  return {
    dataset: form.dataset.dataset,
    target: given("labels"),
    features: atLeastOne("features", "column to learn from"),
    categorical: ticked("categorical"),
    models: atLeastOne("models", "model").map(model),
    cv: { folds: given("folds", Number) },
    importance: field("importance").checked,
  };
}

onSubmit(form, () => {
  const texts = ["name", "task", "positive_label", "on_missing", "groups", "weights", "row_ids"];
  const request = {
    ...Object.fromEntries(texts.map((name) => [name, given(name)])),
    threshold: given("threshold", Number),
    prevalence: given("prevalence", Number),
    classes: given("classes", lines),
    slices: given("slices", (column) => ({ [column.slice(0, LONGEST_NAME)]: { column } })),
    ...(isTraining() ? crossValidation() : evaluation()),
    ...given("json", (text) => parsed(text, "The last field")),
  };
  return startRun(isTraining() ? "/v1/cross-validations" : `/v1/datasets/${form.dataset.dataset}/evaluations`, JSON.stringify(request));
});
