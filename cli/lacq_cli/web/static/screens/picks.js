// The examples picked so far. An example is a list of ids: an object's, or a pair's.

import { fill, h } from "../dom.js";
import { roving } from "../keys.js";
import { cutOut, describe, facts, figure, keyOf } from "../picture.js";

export class Picks {
  subject = null; // the first of a pair, until its second is picked
  #pictures;
  #onchange;

  constructor(arity, pictures, onchange) {
    this.arity = arity;
    this.#pictures = new Map(pictures.map((picture) => [keyOf(picture.ids), picture]));
    this.#onchange = onchange;
  }

  get pictures() {
    return [...this.#pictures.values()];
  }

  get examples() {
    return this.pictures.map((picture) => picture.ids);
  }

  has(key) {
    return this.#pictures.has(key) || key === keyOf(this.subject?.ids);
  }

  clear(arity = this.arity) {
    Object.assign(this, { arity, subject: null });
    this.#pictures.clear();
    this.#onchange();
  }

  #toggle(picture) {
    const [key, first] = [keyOf(picture.ids), this.subject];
    if (this.arity === picture.ids.length) this.#pictures.delete(key) || this.#pictures.set(key, picture);
    else if (first?.image !== picture.image) this.subject = picture;
    else {
      this.subject = null;
      const ids = [...first.ids, ...picture.ids];
      const pair = { ...first, ids, frame: first.whole, boxes: [...first.boxes, ...picture.boxes] };
      if (ids[0] !== ids[1]) this.#pictures.set(keyOf(ids), pair);
    }
    this.#onchange();
  }

  #button(selector, picture, label, ...children) {
    const value = keyOf(picture.ids);
    const onclick = () => this.#toggle(picture);
    return h(
      `button${selector}`,
      { type: "button", value, ariaLabel: label, ariaPressed: this.has(value), onclick },
      children,
    );
  }

  thumb(picture) {
    return this.#button(".thumb", picture, `Example ${picture.ids.join(" and ")}`, figure(picture));
  }

  tile(picture) {
    return this.#button(".tile", picture, describe(picture), figure(picture), facts(picture));
  }

  /** A click takes the smallest box. Any others under the pointer are then offered below the image. */
  scene(picture, { unnamed }) {
    const boxes = new Map();
    const label = (box) => `${box.name ?? "Unnamed"} box ${box.id}`;
    const drawBox = (box) => {
      const name = box.name && h("span.label", box.name);
      if (box.name && unnamed) return h("div.box.context", { hidden: picture.has_photo }, name);
      const button = this.#button(".box.pick", cutOut(picture, box), label(box), name);
      boxes.set(button, box);
      return button;
    };
    const others = h("div.row.beneath");
    const offer = (box) =>
      this.#button(".thumb", cutOut(picture, box), `${label(box)}, beneath`, figure(cutOut(picture, box)));
    const onclick = ({ clientX, clientY, detail }) => {
      const beneath = detail ? document.elementsFromPoint(clientX, clientY).filter((each) => boxes.has(each)) : [];
      fill(
        others,
        beneath.length > 1 && [h("small.muted", "Boxes here"), beneath.map((each) => offer(boxes.get(each)))],
      );
    };
    const options = { role: "group", ariaLabel: `Image ${picture.image}`, onclick };
    return h("div", roving(h("div.scene", options, figure(picture, drawBox))), others);
  }
}
