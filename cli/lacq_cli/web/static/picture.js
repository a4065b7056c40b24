// Drawing a picture: a photograph's crop or a diagram, with boxes over it.

import { address } from "./api.js";
import { h } from "./dom.js";

const ASPECT = 4 / 3;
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
    const photo = h("img", { alt: "", src: address("photo", { image: picture.image, x, y, w, h: tall }) });
    photo.onerror = () => (photo.remove(), stage.classList.add("diagram"));
    stage.append(photo);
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
  const label = box.role === "subject" ? ids.length > 1 && ["first", "second"][ids.indexOf(box.id)] : box.name;
  return h(`div.box.${box.role}`, label && h("span.label", label));
}

/** The picture of one of a scene's boxes. */
export function cutOut(scene, box) {
  const frame = scene.has_photo ? box.frame.map((value) => Math.max(value, 1)) : scene.frame;
  return { ...scene, ids: [box.id], frame, boxes: [{ ...box, role: "subject" }] };
}

export const facts = (picture) => h("span.facts", { title: picture.facts.join(" · ") }, picture.facts.join(" · "));

export const tile = (picture) =>
  h("div.tile", { role: "img", ariaLabel: describe(picture) }, figure(picture), facts(picture));

/** A large picture of one object or pair, to be judged. */
export const portrait = (picture) => h("div.portrait", tile(picture));
