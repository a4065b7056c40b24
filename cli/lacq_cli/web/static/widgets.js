// The parts that several screens share, and their waiting, empty and failed states.

import { get } from "./api.js";
import { fill, h, number, percent, sentence } from "./dom.js";

const PATIENCE = 350; // ms before a wait is worth showing
const latest = new WeakMap();
let toastTimer;

export const link = (name, tab) => `#/class/${encodeURIComponent(name)}/${tab}`;

export const heading = (title, text, ...actions) =>
  h("header.heading", h("div", h("h1", title), text && h("p.muted", text)), h("div.row", actions));

export const notice = (title, text, ...actions) =>
  h("section.notice", h("h2", title), h("p.muted", text), h("div.row", actions));

/** Fill `place` with what `render` makes of a reply. A later call for the same place overrules an earlier one. */
export async function load(place, request, render) {
  const ticket = {};
  const isCurrent = () => latest.get(place) === ticket;
  latest.set(place, ticket);
  place.ariaBusy = true;
  const timer = setTimeout(() => isCurrent() && fill(place, waiting()), PATIENCE);
  try {
    const reply = await request();
    if (isCurrent()) fill(place, render(reply));
  } catch (error) {
    if (isCurrent())
      fill(
        place,
        failure(error, () => load(place, request, render)),
      );
  } finally {
    clearTimeout(timer);
    if (isCurrent()) place.ariaBusy = false;
  }
}

/** Run an action unless `place` is already busy with one, so that a key never answers a question not yet seen. */
export async function act(place, action) {
  if (place.ariaBusy === "true") return;
  place.ariaBusy = true;
  try {
    toast(null);
    await action();
  } catch (error) {
    toast(error.message);
  } finally {
    place.ariaBusy = false;
  }
}

export function toast(message) {
  const place = document.getElementById("toast");
  fill(place, message && h("p", sentence(message)));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(place), 9000);
}

function waiting() {
  const stage = h("p.muted", "Working…");
  const element = h("section.notice", { role: "status" }, h("div.spinner"), stage);
  const timer = setInterval(async () => {
    if (!element.isConnected) return clearInterval(timer);
    const now = await get("activity").catch(() => ({}));
    if (now.stage) fill(stage, now.total > 1 ? `${now.stage}: ${now.done} of ${now.total}` : `${now.stage}…`);
  }, 600);
  return element;
}

function failure(error, retry) {
  const again = h("button.primary", { onclick: error.status === 401 ? () => location.reload() : retry }, "Try again");
  const title = error.status === 503 ? "The workspace cannot be used just now" : "That did not work";
  return Object.assign(notice(title, sentence(error.message), again), { role: "alert" });
}

/** Radio buttons that look like one switch. `options` maps each value to its label. */
export function segments(label, options, chosen, onchange) {
  const option = ([value, text]) =>
    h(
      "label",
      h("input", { type: "radio", name: label, checked: value === chosen, onchange: () => onchange(value) }),
      h("span", text),
    );
  return h("div.segments", { role: "radiogroup", ariaLabel: label }, Object.entries(options).map(option));
}

export const checkbox = (label, checked, onchange) =>
  h(
    "label.check",
    h("input", { type: "checkbox", checked, onchange: (event) => onchange(event.target.checked) }),
    label,
  );

/** The focus goes back to the new page's first picture, since the button that had it is gone. */
export function pager(place, { page, pages }, turnTo) {
  const go = async (step) => {
    await turnTo(page + step);
    place.querySelector("button")?.focus({ preventScroll: true });
    scrollTo(0, 0);
  };
  return (
    pages > 1 &&
    h(
      "nav.pager",
      { ariaLabel: "Pages" },
      h("button", { disabled: page === 0, onclick: () => go(-1) }, "Previous"),
      h("span.muted", `${number(page + 1)} of ${number(pages)}`),
      h("button", { disabled: page + 1 === pages, onclick: () => go(1) }, "Next"),
    )
  );
}

export const meter = (share) => h("div.meter", h("span", { style: { width: `${(share ?? 0) * 100}%` } }));

/** Who said what to one question, and the average where they differ. */
export function voices({ answers, low, high, is_disputed }) {
  const who = ({ by, source }) => ({ synthetic: "simulated", program: `${by} (program)` })[source] ?? by;
  const average = low === high ? percent(low) : `${Math.round(low * 100)}–${percent(high)}`;
  return h(
    "div.voices",
    answers.map((answer) =>
      h("span.chip", h("b", answer.value === "skip" ? "skipped" : answer.value), ` ${who(answer)}`),
    ),
    is_disputed && h("span.chip.warn", `Disputed · mean ${average}`),
  );
}
