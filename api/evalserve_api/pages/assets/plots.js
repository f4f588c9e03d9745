// Draws the figures: those in view first, and then the rest, so that they are there when the page is printed.
"use strict";

const MOST_DRAWN_UNASKED = 60;
const REACH_OF_A_TAP = 30;
const drawn = new WeakMap();

// Each name in so many letters, with those kept that tell it from the others.
function shortNames(names, most) {
  const shared = (one, other) => [...one].findIndex((letter, place) => letter !== other[place]);
  const plain = names.map((name) => (name.length > most ? `${name.slice(0, most >> 1)}…${name.slice(1 - (most >> 1))}` : name));
  return names.map((name, place) => {
    const twins = names.filter((other, at) => at !== place && plain[at] === plain[place]);
    if (!twins.length) return plain[place];
    const differences = twins.map((other) => Math.max(shared(name, other), 0)).sort((a, b) => a - b);
    const starts = differences.reduce((kept, at) => (at - kept.at(-1) < 4 ? kept : [...kept, at]), []);
    const size = Math.max(Math.floor(most / starts.length) - 1, 5);
    return starts.map((start) => `…${name.slice(Math.max(start - 1, 0)).slice(0, size)}`).join("");
  });
}

// As lines of at most so many letters.
const wrapped = (text, most) => text.match(new RegExp(`\\S.{0,${most - 1}}(?=\\s|$)|\\S+`, "g")) ?? text;

// The spec for so many pixels. Where it needs more, the figure scrolls.
function fitted({ title, ...spec }, room) {
  const letters = Math.floor(Math.max(room / 3, 100) / 6.2);
  const params = new Map();
  const least = spec.usermeta.least_width;
  const isNarrow = room < 420;
  Object.assign(spec.config.axis, { labelLimit: 0, titleLimit: 0 });
  spec.config.legend.labelLimit = 0;
  const text = JSON.stringify(spec, (key, value) => {
    if ((key === "x" || key === "y") && value?.type) {
      const title = typeof value.title === "string" ? wrapped(value.title, key === "x" ? Math.floor((room - 30) / 6.2) : 46) : value.title;
      if (value.type !== "nominal" || !value.axis?.labelExpr || value.axis.labelOffset || !value.scale?.domain) return { ...value, title };
      // The names are passed as values, and never become part of an expression.
      const names = JSON.stringify(value.scale.domain);
      if (!params.has(names)) params.set(names, { name: `names${params.size}`, value: [value.scale.domain, shortNames(value.scale.domain, letters)] });
      const { name } = params.get(names);
      return { ...value, title, axis: { ...value.axis, labelExpr: `${name}[1][indexof(${name}[0], datum.value)]` } };
    }
    if (key !== "legend" || !value?.columns) return value;
    const labelExpr = `truncate(datum.label, ${Math.floor((room - 90) / 6.2)}, 'center', '…')`;
    return isNarrow ? { ...value, columns: 1, labelExpr } : value;
  });
  const size = least && least + 90 > room ? { width: least } : { width: room, autosize: { type: "fit-x", contains: "padding" } };
  return { ...JSON.parse(text), ...size, padding: { left: 4, right: 12, top: 5, bottom: 5 }, params: [...params.values()] };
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

let width = innerWidth;
addEventListener("resize", () => {
  clearTimeout(draw.timer);
  draw.timer = setTimeout(() => {
    if (Math.abs(innerWidth - width) < 30) return;
    width = innerWidth;
    for (const figure of document.querySelectorAll("figure")) if (drawn.has(figure)) drawn.set(figure, drawAnew(figure));
  }, 300);
});

let unfolded = [];
addEventListener("beforeprint", () => {
  unfolded = [...document.querySelectorAll("details:not([open])")];
  for (const part of unfolded) part.open = true;
});
addEventListener("afterprint", () => unfolded.forEach((part) => (part.open = false)));
document.querySelector("#print")?.addEventListener("click", ({ target }) => act(target, () => drawAll(document).then(print)));
