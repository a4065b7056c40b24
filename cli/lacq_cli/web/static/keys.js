// The keyboard, and gestures that would answer twice.

import { h } from "./dom.js";

const STEPS = (columns) => ({ ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns });
const TAKES_LETTERS = "select, textarea, dialog *, input:not([type=checkbox], [type=radio])";
const TAKES_ENTER = "a, input, summary, button:not(.tile)";

let isPointing = false;
addEventListener("pointermove", () => (isPointing = true));

/** A button that a key also presses, wherever the focus is. */
export function keyed(selector, key, onclick, ...label) {
  return h(
    `button${selector}`,
    { type: "button", "aria-keyshortcuts": key, onclick },
    h("kbd", { ariaHidden: true }, key === "Enter" ? "↵" : key),
    label,
  );
}

/** A tile's own keys act on the one under the pointer, or on the one with the focus if that moved last. */
export function pressKeyed(event) {
  const { target } = event;
  const key = event.key === "Enter" ? event.key : event.key?.toLowerCase();
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.repeat && [" ", "Enter"].includes(key) && target.matches("button")) return event.preventDefault();
  if (event.repeat || target.matches(TAKES_LETTERS) || (key === "Enter" && target.matches(TAKES_ENTER))) return;
  if (key === "tab" || key?.startsWith("arrow")) isPointing = false;
  const slot = (isPointing && document.querySelector(".slot:hover")) || target.closest(".slot");
  const button =
    [...(slot?.querySelectorAll(".tool") ?? [])].find((tool) => tool.dataset.key === key) ??
    [...document.querySelectorAll("[aria-keyshortcuts]")].find((one) => one.ariaKeyShortcuts === key);
  if (!button) return;
  event.preventDefault();
  button.click();
}

/** The second click of a double click may land on a question that nobody has seen. */
export function dropStrayClick(event) {
  const button = event.target.closest("button");
  if (button && (button.ariaDisabled === "true" || (event.detail > 1 && !button.closest(".pager")))) {
    event.preventDefault();
    event.stopPropagation();
  }
}

/** Makes a group of buttons one stop for Tab, within which the arrow keys move. */
export function roving(group) {
  const buttons = [...group.querySelectorAll("button:not(.tool)")];
  const rest = (at) => buttons.forEach((button) => (button.tabIndex = button === at ? 0 : -1));
  rest(buttons[0]);
  group.addEventListener("focusin", (event) => buttons.includes(event.target) && rest(event.target));
  group.addEventListener("keydown", (event) => {
    const step = STEPS(getComputedStyle(group).gridTemplateColumns.split(" ").length)[event.key];
    if (!step) return;
    event.preventDefault();
    buttons[buttons.findIndex((button) => button.tabIndex === 0) + step]?.focus();
  });
  return group;
}
