// Building elements. Text only ever becomes text nodes; the page's security policy forbids anything else.

export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes);
  const properties = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(properties)) {
    if (name === "style") Object.assign(element.style, value);
    else if (name.includes("-")) element.setAttribute(name, value);
    else element[name] = value;
  }
  return fill(element, ...rest);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

export const number = (value) => value.toLocaleString("en");
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const percent = (share) => (share === null ? "–" : `${Math.round(share * 100)}%`);

export function duration(seconds) {
  const whole = Math.round(seconds);
  if (whole >= 60) return `${Math.floor(whole / 60)} min ${whole % 60} s`;
  return `${seconds < 10 ? seconds.toFixed(1) : whole} s`;
}

/** A message from the service as a sentence, with its `commands` set as code. */
export function sentence(text) {
  const whole = text[0].toUpperCase() + text.slice(1) + (/[.?]$/.test(text) ? "" : ".");
  return whole.split("`").map((part, place) => (place % 2 ? h("code", part) : part));
}

/** A button that a key also presses, wherever the focus is. */
export function keyed(selector, key, onclick, ...label) {
  return h(
    `button${selector}`,
    { type: "button", "aria-keyshortcuts": key, onclick },
    h("kbd", { ariaHidden: true }, key),
    label,
  );
}

export function pressKeyed(event) {
  const isTyping = event.target.matches("input:not([type=checkbox], [type=radio])");
  if (isTyping || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  const buttons = [...document.querySelectorAll("[aria-keyshortcuts]")];
  const button = buttons.find((one) => one.getAttribute("aria-keyshortcuts") === event.key.toLowerCase());
  if (!button) return;
  event.preventDefault();
  button.click();
}

/** Makes a group of buttons one stop for Tab, within which the arrow keys move. */
export function roving(group) {
  const buttons = [...group.querySelectorAll("button")];
  const rest = (at) => buttons.forEach((button) => (button.tabIndex = button === at ? 0 : -1));
  rest(buttons[0]);
  group.addEventListener("focusin", (event) => rest(event.target));
  group.addEventListener("keydown", (event) => {
    const columns = getComputedStyle(group).gridTemplateColumns.split(" ").length;
    const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[event.key];
    if (!step) return;
    event.preventDefault();
    buttons[buttons.indexOf(event.target) + step]?.focus();
  });
  return group;
}

/** Counts the seconds for which the page is in view. */
export class Stopwatch {
  #counted = 0;
  #since = performance.now();

  constructor(signal) {
    const pauseOrResume = () => {
      if (document.hidden) this.#counted += performance.now() - this.#since;
      this.#since = performance.now();
    };
    document.addEventListener("visibilitychange", pauseOrResume, { signal });
  }

  restart() {
    this.#counted = 0;
    this.#since = performance.now();
  }

  get seconds() {
    return Math.round(this.#counted + performance.now() - this.#since) / 1000;
  }
}
