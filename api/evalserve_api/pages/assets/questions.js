// The form that asks a further question on a run. The service computes the answer and writes it out.
"use strict";

function offerQuestion(form) {
  const [answer, slider] = [document.querySelector("#answer"), form.querySelector("[type=range]")];
  const field = (name) => form.elements.namedItem(name);
  const query = () => new URLSearchParams([...new FormData(form)].filter(([, value]) => value !== "")).toString();
  let latest = null;

  function showWhatApplies() {
    const [cut, slice, gate] = ["cut", "slice", "gate"].map((name) => field(name)?.value);
    const kind = field("slice")?.selectedOptions[0].dataset.type;
    const words = [cut && "cut", `cut:${/at_(least|most)$/.test(cut) ? "share" : cut}`, slice && "slice", `slice:${kind}`, gate && "gate"];
    showWhen(form, new Set(words));
    if (slider) slider.value = field("threshold").value;
  }

  async function ask() {
    const asked = (latest = query());
    showProblem(form, null);
    if (!asked || !form.matches(":valid")) return answer.replaceChildren();
    answer.ariaBusy = "true";
    try {
      const response = await send(`${new URL(form.action).pathname.slice(root.length)}?${asked}`);
      const page = new DOMParser().parseFromString(await response.text(), "text/html");
      if (asked !== latest) return;
      const found = page.querySelector("#answer > section");
      if (!found) throw new Error(page.querySelector("main .notice.fail")?.textContent ?? `The service answered ${response.status}.`);
      answer.style.minHeight = `${answer.offsetHeight}px`; // or the page would jump while the plots are drawn
      answer.replaceChildren(found);
      await drawAll(found);
    } catch (error) {
      answer.replaceChildren();
      showProblem(form, error);
    } finally {
      if (asked === latest) Object.assign(answer, { ariaBusy: "false", style: "" });
    }
  }

  if (slider) {
    // A round step, about a hundredth of the range.
    const step = 10 ** Math.floor(Math.log10((slider.max - slider.min || 1) / 100));
    Object.assign(slider, { step, min: Number((Math.floor(slider.min / step) * step).toPrecision(12)) });
    slider.addEventListener("input", () => (field("threshold").value = slider.value));
  }
  form.addEventListener("change", () => {
    showWhatApplies();
    ask();
  });
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    if (query()) ask();
    else showProblem(form, new Error("Choose a cut, a slice or a gate first."));
  });
  const restore = remember(form);
  restore?.();
  showWhatApplies();
  if (restore) ask();
}

document.querySelectorAll("#question").forEach(offerQuestion);
