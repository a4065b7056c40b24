// The parts that several screens share.

import { count, duration, fill, h, number, percent, sentence } from "./dom.js";
import { keyed } from "./keys.js";

export const link = (name, tab) => `#/class/${encodeURIComponent(name)}/${tab}`;

export const heading = (title, text, ...actions) =>
  h("header.heading", h("div", h("h1", title), text && h("p.muted", text)), h("div.row", actions));

export const notice = (title, text, ...actions) =>
  h("section.notice", h("h2", title), h("p.muted", text), h("div.row", actions));

export const examplesAside = (examples) => (examples ? `not counting ${count(examples, "example")}` : "no examples");

/** How every screen words a class's size. */
export const labelCount = ({ labelled, examples, is_exact = true }) =>
  `${is_exact ? "" : "About "}${number(labelled)} labelled, ${examplesAside(examples)}`;

export function choices(options, reply) {
  const choice = ({ key, value, hint }) =>
    keyed(".choice.reply", key, () => reply(key), h("b", value), hint && h("small", hint));
  return h("div.choices", { role: "group", ariaLabel: "Your answer" }, options.map(choice));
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
    place.querySelector(":is(.tiles, .scenes) button")?.focus({ preventScroll: true });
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
export function voices({ answers, low, high, is_disputed }, { timed = false } = {}) {
  const who = ({ by, source }) => ({ synthetic: "simulated", program: `${by} (program)` })[source] ?? by;
  const time = ({ seconds }) => timed && seconds !== null && ` · ${duration(seconds)}`;
  const average = low === high ? percent(low) : `${Math.round(low * 100)}–${percent(high)}`;
  return h(
    "div.voices",
    answers.map((answer) =>
      h("span.chip", h("b", answer.value === "skip" ? "skipped" : answer.value), ` ${who(answer)}`, time(answer)),
    ),
    is_disputed && h("span.chip.warn", `Disputed · mean ${average}`),
  );
}

export function modal(selector, label, ...content) {
  const dialog = h(`dialog.card${selector}`, { ariaLabel: label, onclose: () => dialog.remove() }, content);
  document.body.appendChild(dialog).showModal();
  return dialog;
}

/** A form that shows why `submit` failed, beside its fields. */
export function form(selector, { title, text, fields, action, submit, cancel }) {
  const problem = h("p.problem", { role: "alert" });

  async function onsubmit(event) {
    event.preventDefault();
    if (element.ariaBusy === "true") return;
    element.ariaBusy = true;
    fill(problem);
    await submit().catch((error) => fill(problem, sentence(error.message)));
    element.ariaBusy = false;
  }

  const buttons = [h("button.primary", action), cancel && h("button", { type: "button", onclick: cancel }, "Cancel")];
  const parts = [h("h1", title), h("p.muted", text), fields, problem, h("div.row", buttons)];
  const element = h(`form${selector}`, { onsubmit }, parts);
  return element;
}

export const field = (label, input) => h("label.field", label, Object.assign(input, { required: true }));
