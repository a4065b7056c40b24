// Tiles that take an answer, as in a grid question and on Review.

import { h } from "./dom.js";
import { roving } from "./keys.js";
import { isDrawn, showInPhotograph } from "./picture.js";

/** A small button on a tile. Its key works while the tile has the focus or the pointer. */
export const tool = (key, symbol, label, onclick) =>
  h(
    "button.tool",
    { type: "button", tabIndex: -1, "data-key": key, ariaLabel: label, title: `${label} (${key})`, onclick },
    symbol,
  );

export function slot(button, picture, ...tools) {
  const view = picture.has_photo && tool("v", "⤢", "Show in its photograph", () => showInPhotograph(picture));
  const element = h("div.slot", button, h("div.tools", tools, view));
  // Nothing may be said about a photograph that is not there.
  element.addEventListener("click", (event) => isDrawn(element) || event.stopPropagation(), { capture: true });
  return element;
}

/** Slots that are answered all at once. It knows which have been on the screen. */
export class Slots {
  #unseen;

  constructor(selector, slots) {
    this.element = roving(h(`div.tiles${selector}`, slots));
    this.#unseen = new Set(slots);
    const note = (entries) => entries.forEach((entry) => entry.isIntersecting && this.#unseen.delete(entry.target));
    const observer = new IntersectionObserver(note, { threshold: 0.5 });
    for (const each of slots) observer.observe(each);
  }

  /** Scrolls to the first slot that has never been in view, and says whether there was one. */
  showUnseen() {
    const first = [...this.#unseen].find((each) => {
      const { top, height } = each.getBoundingClientRect(); // the observer reports only after the next frame
      return top + height / 2 < 0 || top + height / 2 > innerHeight;
    });
    first?.scrollIntoView({ block: "start" });
    return Boolean(first);
  }
}
