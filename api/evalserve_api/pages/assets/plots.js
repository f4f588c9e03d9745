// Draws each figure when it comes into view.
"use strict";

const views = new Map();

async function draw(figure) {
  const [drawing, note] = [figure.querySelector(".drawing"), figure.querySelector("figcaption small")];
  const metric = figure.querySelector("select")?.value;
  try {
    const { title, ...spec } = figure.dataset.spec
      ? JSON.parse(figure.dataset.spec)
      : await call(figure.dataset.plot + (metric ? `?metric=${metric}` : ""));
    if (metric !== figure.querySelector("select")?.value) return;
    const fitted = { ...spec, width: "container", autosize: { type: "fit-x", contains: "padding" } };
    const room = drawing.clientWidth;
    fitted.config.axisY = { labelLimit: room / 3 };
    fitted.config.legend.labelLimit = room - 80;
    views.get(figure)?.finalize();
    // `ast` interprets Vega's expressions, as the page's policy forbids eval.
    views.set(figure, await vegaEmbed(drawing, fitted, { actions: false, ast: true, renderer: "svg" }));
    note.textContent = title.subtitle.join(" ");
  } catch (error) {
    note.textContent = `This plot could not be drawn: ${error.message}`;
  }
  for (const link of metric ? figure.querySelectorAll("a") : []) {
    const url = new URL(link.href);
    url.searchParams.set("metric", metric);
    link.href = url;
  }
}

const watcher = new IntersectionObserver(
  (entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
      watcher.unobserve(target);
      draw(target);
    }
  },
  { rootMargin: "1200px" },
);

for (const figure of document.querySelectorAll("figure")) {
  watcher.observe(figure);
  figure.querySelector("select")?.addEventListener("change", () => draw(figure));
}
