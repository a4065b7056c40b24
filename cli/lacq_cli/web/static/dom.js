// Building elements. Text only ever becomes text nodes; the page's security policy forbids anything else.

export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes);
  const properties = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(properties)) {
    if (name === "style") Object.assign(element.style, value);
    else if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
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
export const count = (value, noun, plural = `${noun}s`) => `${number(value)} ${value === 1 ? noun : plural}`;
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

/** Counts the seconds for which the page is in view, from when `place` last showed something new. */
export class Stopwatch {
  #counted = 0;
  #since = performance.now();

  constructor(place, signal) {
    const pauseOrResume = () => {
      if (document.hidden) this.#counted += performance.now() - this.#since;
      this.#since = performance.now();
    };
    document.addEventListener("visibilitychange", pauseOrResume, { signal });
    place.addEventListener("shown", () => this.restart());
  }

  restart() {
    this.#counted = 0;
    this.#since = performance.now();
  }

  get seconds() {
    return Math.round(this.#counted + performance.now() - this.#since) / 1000;
  }
}
