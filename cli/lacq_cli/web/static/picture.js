// Drawing a picture: a photograph's crop or a diagram, with boxes over it.

import { address } from "./api.js";
import { h } from "./dom.js";
import { modal } from "./widgets.js";

const ASPECT = 4 / 3;
const THUMBNAIL = 240;
const share = (part, whole) => `${(100 * part) / whole}%`;

export const keyOf = (ids) => JSON.stringify(ids);
export const describe = ({ ids, facts }) =>
  `${ids.length > 1 ? "Pair" : "Object"} ${ids.join(" and ")}. ${facts.join(", ")}`;

/** `makeBox` turns each of the picture's boxes into an element, which is then put in its place. */
export function figure(picture, makeBox = (box) => outline(box, picture.ids)) {
  if (!picture.frame)
    return h("div.figure.blank", h("code", picture.ids.join(", ") || picture.image), "No box or photograph");
  const [x, y, w, tall] = picture.frame;
  const stage = h("div.stage", {
    style: w / tall > ASPECT ? { height: share(tall * ASPECT, w) } : { width: share(w, tall * ASPECT) },
  });
  if (picture.has_photo) {
    const src = address("photo", { image: picture.image, x, y, w, h: tall, side: picture.side });
    const onerror = () => stage.replaceWith(h("div.failed", "The photograph did not load"));
    stage.append(h("img", { alt: "", draggable: false, src, onerror }));
  } else stage.classList.add("diagram");
  for (const box of picture.boxes) {
    const [left, top] = [Math.max(box.frame[0], x), Math.max(box.frame[1], y)];
    const [right, bottom] = [
      Math.min(box.frame[0] + box.frame[2], x + w),
      Math.min(box.frame[1] + box.frame[3], y + tall),
    ];
    if (right < left || bottom < top) continue;
    const element = stage.appendChild(makeBox(box));
    const place = {
      left: share(left - x, w),
      top: share(top - y, tall),
      width: share(right - left, w),
      height: share(bottom - top, tall),
    };
    Object.assign(element.style, place);
    element.classList.toggle("high", top - y < 0.12 * tall);
    element.classList.toggle("slim", right - left < 0.2 * w);
    element.classList.toggle("late", left - x > 0.7 * w);
  }
  return h("div.figure", stage);
}

function outline(box, ids) {
  const place = box.role === "subject" && ids.length > 1 && ["first", "second"][ids.indexOf(box.id)];
  const label = box.role === "subject" ? place : box.name;
  return h(`div.box.${box.role}${place ? `.${place}` : ""}`, label && h("span.label", label));
}

/** Whether a person could have seen what `element` is meant to show. */
export const isDrawn = (element) =>
  !element.querySelector(".failed") && [...element.querySelectorAll("img")].every((photo) => photo.naturalWidth > 0);

/** The picture of one of a scene's boxes. */
export function cutOut(scene, box) {
  const frame = scene.has_photo ? box.frame.map((value) => Math.max(value, 1)) : scene.frame;
  return { ...scene, ids: [box.id], frame, side: THUMBNAIL, boxes: [{ ...box, role: "subject" }] };
}

export const facts = (picture) => h("span.facts", { title: picture.facts.join(" · ") }, picture.facts.join(" · "));

export const tile = (picture) =>
  h("div.tile", { role: "img", ariaLabel: describe(picture) }, figure(picture), facts(picture));

export const inPhotograph = (picture) => ({ ...picture, frame: picture.whole, side: null });

export function showInPhotograph(picture) {
  const close = h("button", { onclick: () => dialog.close() }, "Close");
  const caption = h("p.caption", h("span", describe(picture)), close);
  const dialog = modal(".viewer", "In its photograph", figure(inPhotograph(picture)), caption);
  dialog.addEventListener("click", () => dialog.close());
  dialog.addEventListener("keydown", (event) => event.key === "v" && dialog.close());
}

/** A large picture of one object or pair, to be judged, beside the whole photograph. */
export function portrait(picture) {
  const isCropped = picture.has_photo && keyOf(picture.frame) !== keyOf(picture.whole);
  const whole = isCropped && h("div.whole", figure(inPhotograph(picture)));
  return h("div.portrait", h("div.judged", tile(picture)), whole);
}
