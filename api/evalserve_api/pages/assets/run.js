// A run's page: following its progress, and changing its name, date and tags.
"use strict";

async function followProgress(card) {
  const heading = card.querySelector("h2");
  const start = Date.now() - 1000 * card.dataset.seconds;
  setInterval(() => {
    const seconds = Math.max(Math.round((Date.now() - start) / 1000), 0);
    card.querySelector("#elapsed").textContent = seconds < 60 ? `${seconds} s` : `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
  }, 500);
  for (;;) {
    try {
      const { status, progress } = await call(`/v1/runs/${card.dataset.run}`, { headers: { Prefer: "wait=1" } });
      if (status !== "queued" && status !== "running") return location.reload();
      if (heading.textContent === "Reconnecting") showProblem(card, null);
      heading.textContent = status === "queued" ? "Waiting for a worker" : "Running";
      Object.assign(card.querySelector("progress"), { max: progress.total, value: progress.done });
      card.querySelector("output").value = `${progress.done} of ${progress.total}`;
    } catch (error) {
      if (error.status === 404) return location.reload();
      heading.textContent = "Reconnecting";
      await new Promise((resume) => setTimeout(resume, 2000));
    }
  }
}

// A merge patch: a tag whose line is gone is removed, and one whose line is unchanged is left alone.
function tagChanges(text, tags) {
  const shown = Object.keys(tags).map((key) => [key, lines(`${key}: ${tags[key]}`)]);
  const [typed, before] = [lines(text), shown.flatMap(([, own]) => own)];
  const removed = shown.filter(([, own]) => !own.every((line) => typed.includes(line))).map(([key]) => [key, null]);
  const added = typed.filter((line) => !before.includes(line)).map((line) => {
    const [key, ...value] = line.split(":");
    if (!value.length) throw new Error(`Write a tag as key: value, and not as ${line}.`);
    return [key.trim(), value.join(":").trim()];
  });
  return Object.fromEntries([...removed, ...added]);
}

for (const form of document.querySelectorAll("#rename form")) {
  onSubmit(form, async () => {
    const { name, tags, as_of: date } = form.elements;
    const changes = { name: name.value.trim() || null, tags: tagChanges(tags.value, JSON.parse(form.dataset.tags)) };
    if (date.value !== date.defaultValue) changes.as_of = date.value || null;
    await call(`/v1/runs/${form.dataset.run}`, { method: "PATCH", headers: { "Content-Type": "application/json" }, body: JSON.stringify(changes) });
    location.reload();
  });
}
document.querySelectorAll("#progress").forEach(followProgress);
