// Draws the figures: those in view first, and then the rest, so that they are there when the page is printed.
"use strict";

const MOST_DRAWN_UNASKED = 60;
const REACH_OF_A_TAP = 30;
const drawn = new WeakMap();

// The spec for so many pixels. Where it needs more, the figure scrolls.
function fitted({ title, ...spec }, room) {
  const labels = Math.max(room / 3, 90);
  const least = spec.usermeta.least_width;
  const isNarrow = room < 420;
  spec.config.axisY = { labelLimit: labels };
  spec.config.axis.titleLimit = room - 20;
  spec.config.legend.labelLimit = 0;
  const text = JSON.stringify(spec, (key, value) => {
    if (key !== "legend" || !value?.columns) return value;
    const labelExpr = `truncate(datum.label, ${Math.floor((room - 90) / 6.2)}, 'center', '…')`;
    return isNarrow ? { ...value, columns: 1, labelExpr } : value;
  });
  const size = least && least + 90 > room ? { width: least } : { width: room, autosize: { type: "fit-x", contains: "padding" } };
  return { ...JSON.parse(text), ...size };
}

// A finger cannot hover, and is wider than a mark.
function showNearestTooltip(view, drawing, event) {
  const distance = (mark) => {
    const { left, right, top, bottom } = mark.getBoundingClientRect();
    return Math.hypot(Math.max(left - event.clientX, 0, event.clientX - right), Math.max(top - event.clientY, 0, event.clientY - bottom));
  };
  const marks = [...drawing.querySelectorAll(".role-mark > *")].filter((mark) => mark.__data__?.tooltip);
  const [nearest] = marks.map((mark) => [distance(mark), mark.__data__]).sort(([a], [b]) => a - b);
  const item = nearest?.[0] <= REACH_OF_A_TAP ? nearest[1] : null;
  view.tooltip()(null, event, item, item?.tooltip);
}

async function drawAnew(figure) {
  const [drawing, note] = [figure.querySelector(".drawing"), figure.querySelector("figcaption small")];
  const metric = figure.querySelector("select")?.value;
  try {
    const spec = figure.dataset.spec
      ? JSON.parse(figure.dataset.spec)
      : await call(figure.dataset.plot + (metric ? `?metric=${encodeURIComponent(metric)}` : ""));
    if (metric !== figure.querySelector("select")?.value) return;
    figure.classList.toggle("wide", spec.usermeta.least_width > 420);
    // `ast` interprets Vega's expressions, as the page's policy forbids eval.
    const { view } = await vegaEmbed(drawing, fitted(spec, drawing.clientWidth || 480), { actions: false, ast: true, renderer: "svg" });
    drawing.onclick = (event) => showNearestTooltip(view, drawing, event);
    drawing.tabIndex = drawing.scrollWidth > drawing.clientWidth ? 0 : -1;
    note.textContent = [...spec.title.subtitle, drawing.tabIndex ? "" : "Scroll sideways for the rest."].join(" ");
  } catch (error) {
    drawn.delete(figure);
    const again = Object.assign(document.createElement("button"), { textContent: "Try again", onclick: () => draw(figure) });
    note.replaceChildren(`This plot could not be drawn: ${error.message} `, again);
  }
  for (const link of metric ? figure.querySelectorAll("a") : []) {
    const url = new URL(link.href);
    url.searchParams.set("metric", metric);
    link.href = url;
  }
}

function draw(figure) {
  if (!drawn.has(figure)) drawn.set(figure, drawAnew(figure));
  return drawn.get(figure);
}

async function drawAll(part, most = Infinity) {
  for (const figure of [...part.querySelectorAll("figure")].slice(0, most)) await draw(figure);
}

const watcher = new IntersectionObserver((entries) => entries.forEach((entry) => entry.isIntersecting && draw(entry.target)), {
  rootMargin: "600px",
});
for (const figure of document.querySelectorAll("figure")) {
  watcher.observe(figure);
  figure.querySelector("select")?.addEventListener("change", () => drawn.set(figure, drawAnew(figure)));
}
drawAll(document, MOST_DRAWN_UNASKED);

let unfolded = [];
addEventListener("beforeprint", () => {
  unfolded = [...document.querySelectorAll("details:not([open])")];
  for (const part of unfolded) part.open = true;
});
addEventListener("afterprint", () => unfolded.forEach((part) => (part.open = false)));
document.querySelector("#print")?.addEventListener("click", ({ target }) => act(target, () => drawAll(document).then(print)));
