// The start page: uploading a file, and comparing ticked runs.
"use strict";

const upload = document.querySelector("#upload");
const chooser = upload.elements.file;
const options = [...upload.querySelectorAll("details [name]")];
// The name of the file that the read options were last sent with. They are that file's alone.
let owner = null;
const sent = new WeakSet();

const optionsInForce = () =>
  options.flatMap(({ name, value, type }) => (type === "textarea" ? lines(value) : [value]).filter(Boolean).map((each) => [name, each]));

function showOptions() {
  const texts = optionsInForce().map(([name, value]) => `${name} ${value}`);
  upload.querySelector("output").value = texts.length ? `. In force: ${texts.join("; ")}` : "";
}

onSubmit(upload, async () => {
  const [file] = chooser.files;
  // Of a file that has changed since it was chosen, Chromium reads nothing, and Firefox would send the old length.
  const isSentAgain = sent.has(file);
  sent.add(file);
  owner = file.name;
  const content = !isSentAgain ? file : await file.arrayBuffer().catch(() => {
    chooser.value = "";
    throw new Error(`${file.name} has changed since you chose it. Choose it again; its read options are kept.`);
  });
  const body = new FormData();
  for (const entry of [["file", new File([content], file.name)], ...optionsInForce()]) body.append(...entry);
  const dataset = await call("/v1/datasets", { method: "POST", body });
  upload.reset();
  return goTo(`/datasets/${dataset.id}`);
});
// Otherwise choosing the same file again, once it is fixed, would go unnoticed.
chooser.addEventListener("click", () => (chooser.value = ""));
chooser.addEventListener("change", () => {
  if (!chooser.files.length) return;
  const { name } = chooser.files[0];
  if (owner !== null && owner !== name) for (const option of options) option.value = "";
  upload.querySelector(".drop b").textContent = name;
  showOptions();
  upload.requestSubmit();
});
upload.addEventListener("input", ({ target }) => {
  if (target === chooser) return;
  if (!chooser.files.length) owner = null;
  showOptions();
});
showOptions();

for (const form of document.querySelectorAll("#compare")) {
  onSubmit(form, (button) => {
    const oldestFirst = new FormData(form).getAll("run").reverse();
    if (oldestFirst.length < 2) throw new Error("Tick at least two runs.");
    return startRun(`/comparisons?${new URLSearchParams([["combine", button.value], ...oldestFirst.map((id) => ["run", id])])}`);
  });
}
