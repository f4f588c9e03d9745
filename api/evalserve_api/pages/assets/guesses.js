// What a dataset's columns are for, as far as their names and values tell. The reader can change every guess.
"use strict";

const MOST_MODELS_GUESSED = 5;
const MOST_NUMBERED_CLASSES = 20;
const USUAL_POSITIVES = { "0,1": "1", "-1,1": "1", "false,true": "true" };

// Whether a name ends in a class, as proba_1 does in 1, but not proba_11.
function isNamedFor(name, label) {
  const [whole, end] = [name.toLowerCase().replace(/[)\]]$/, ""), label.toLowerCase()];
  return whole.endsWith(end) && !(/\d$/.test(whole.slice(0, -end.length)) && /^\d/.test(end));
}

function columnFor(label, candidates) {
  const named = candidates.filter(({ name }) => isNamedFor(name, label));
  const apart = named.filter(({ name }) => /[^\p{L}\d]/u.test(name.replace(/[)\]]$/, "").at(-label.length - 1) ?? " "));
  const starting = candidates.filter(({ name }) => name.toLowerCase().startsWith(`${label.toLowerCase()}_`));
  return [named, apart, starting].find((found) => found.length === 1)?.[0].name ?? "";
}

function guessTask(truth, columns, tasks) {
  const count = truth.labels.length;
  const hasColumnEach = () => truth.labels.every((label) => columnFor(label, columns.filter((column) => column.is_output)));
  const isAmount = truth.type === "number" && count !== 2 && (!count || (count > MOST_NUMBERED_CLASSES && !hasColumnEach()));
  const suits = ({ words }) => words.includes("classes") !== isAmount && words.includes("positive") === (count === 2);
  return tasks.find((task) => task.words.includes("fits") && suits(task));
}

const holdsClasses = (column, classes) => column.labels.length > 0 && column.labels.every((label) => classes.includes(label));

function guessOutput(outputs, classes, columns) {
  const named = columns.filter((column) => column.is_output);
  const hasColumnEach = classes.length > 2 && classes.every((label) => columnFor(label, named));
  const wanted = named.length && !hasColumnEach && named.every((column) => holdsClasses(column, classes)) ? "classes"
    : named.length && named.every(({ type }) => type === "other") ? "lists" : "numbers";
  return Math.max(outputs.findIndex(({ holds }) => holds === wanted), 0);
}

// Of proba_0 and proba_1, only the positive class's is the model's score.
function guessModels(output, classes, positive, candidates) {
  const named = candidates.filter((column) => column.is_output && (!classes.length || holdsClasses(column, classes) === (output.holds === "classes")));
  const stem = (name, label) => name.replace(/[)\]]$/, "").slice(0, -label.length);
  const isOfOtherClass = ({ name }) =>
    classes.some((own) => own !== positive && isNamedFor(name, own) &&
      classes.some((label) => label !== own && named.some((other) => isNamedFor(other.name, label) && stem(other.name, label) === stem(name, own))));
  return named.filter((column) => !isOfOtherClass(column)).slice(0, output.layout === "per-model" ? MOST_MODELS_GUESSED : Infinity);
}

// q0.1, q0_1, q10 and p10 are all the level 0.1.
function guessLevel(name) {
  const number = Number(name.replace(/(?<!\d)0_(?=\d+$)/, "0.").match(/(\d*\.?\d+)%?$/)?.[1]);
  return number > 0 && number < 100 ? (number < 1 ? number : Number((number / 100).toPrecision(12))) : "";
}
