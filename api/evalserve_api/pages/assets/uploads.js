// The forms that bring data: a new file, the same one with other options, further rows, or a path in a source.
"use strict";

const optionsOf = (form) => [...form.querySelectorAll("[name]:not([type=file])")];
const optionsInForce = (form) =>
  optionsOf(form).flatMap(({ name, value, type }) => (type === "textarea" ? lines(value) : [value]).filter(Boolean).map((each) => [name, each]));
const sent = new WeakSet();

function sendFile(path, file, options = []) {
  const body = new FormData();
  for (const entry of [["file", file], ...options]) body.append(...entry);
  return call(path, { method: "POST", body });
}

for (const form of document.querySelectorAll("[data-sends-file]")) {
  onSubmit(form, async () => {
    const [file] = form.elements.file.files;
    // Of a file that has changed since it was chosen, Chromium reads nothing, and Firefox would send the old length.
    const content = !sent.has(file) ? file : await file.arrayBuffer().catch(() => {
      form.elements.file.value = "";
      throw new Error(`${file.name} has changed since you chose it. Choose it again; its read options are kept.`);
    });
    sent.add(file);
    form.dataset.owner = file.name;
    const dataset = await sendFile(form.dataset.sendsFile, new File([content], file.name), optionsInForce(form));
    form.reset();
    if (location.pathname.endsWith(dataset.id)) return location.reload();
    return goTo(`/datasets/${dataset.id}`);
  });
}

// The start page sends a file as soon as it is chosen. Read options belong to the file that they were last sent with.
for (const form of document.querySelectorAll("#upload")) {
  const chooser = form.elements.file;
  const showOptions = () => {
    const texts = optionsInForce(form).map(([name, value]) => `${name} ${value}`);
    form.querySelector("output").value = texts.length ? `. In force: ${texts.join("; ")}` : "";
  };
  // Otherwise choosing the same file again, once it is fixed, would go unnoticed.
  chooser.addEventListener("click", () => (chooser.value = ""));
  chooser.addEventListener("change", () => {
    if (!chooser.files.length) return;
    const { name } = chooser.files[0];
    if ((form.dataset.owner ?? name) !== name) for (const option of optionsOf(form)) option.value = "";
    form.querySelector(".drop b").textContent = name;
    showOptions();
    form.requestSubmit();
  });
  form.addEventListener("input", ({ target }) => {
    if (target === chooser) return;
    if (!chooser.files.length) delete form.dataset.owner;
    showOptions();
  });
  showOptions();
}

for (const form of document.querySelectorAll("#source")) {
  onSubmit(form, async () => {
    const body = JSON.stringify(Object.fromEntries(new FormData(form)));
    return goTo(`/datasets/${(await call("/v1/datasets", { method: "POST", headers: { "Content-Type": "application/json" }, body })).id}`);
  });
}
