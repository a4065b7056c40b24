// Starting a class by picking examples. An example is a list of ids: an object's, or a pair's.

import { get, post } from "../api.js";
import { count, fill, h, roving } from "../dom.js";
import { cutOut, describe, facts, figure, keyOf } from "../picture.js";
import { act, checkbox, heading, link, load, notice, pager, segments, toast } from "../widgets.js";

const DRAWN = 5;
const LIKE_AT_MOST = 20;
const THUMBNAILS = 4;

export function startScreen({ workspace, name }) {
  const picked = new Map(); // each example's picture, by the key of its ids
  const search = { text: "", unnamed: workspace.unnamed > 0, like: [] };
  let arity = workspace.classes.find((taught) => taught.name === name)?.arity ?? 1;
  let subject = null; // the first of a pair, until its second is picked
  let view = (arity > 1 || workspace.photographs) && workspace.has_boxes ? "scenes" : "objects";
  search.unnamed &&= arity === 1;
  const results = h("div.results");
  const status = h("div.picked", { role: "status" });
  const thumbs = h("div.thumbs");
  const examples = () => [...picked.values()].map((picture) => picture.ids);

  function pair(picture) {
    const first = subject;
    subject = first?.image === picture.image ? null : picture;
    if (subject || first.ids[0] === picture.ids[0]) return;
    const ids = [...first.ids, ...picture.ids];
    picked.set(keyOf(ids), { ...first, ids, boxes: [...first.boxes, ...picture.boxes] });
  }

  function teach(kind) {
    [arity, subject] = [kind === "relation" ? 2 : 1, null];
    picked.clear();
    showPicked();
    if (arity === 1) return;
    view = "scenes";
    if (unnamedOnly) unnamedOnly.querySelector("input").checked = false;
    change({ unnamed: false, like: [] });
  }

  function pickable(selector, picture, label, ...children) {
    const key = keyOf(picture.ids);
    const toggle = () => {
      if (arity > picture.ids.length) pair(picture);
      else if (!picked.delete(key)) picked.set(key, picture);
      showPicked();
    };
    return h(
      `button${selector}`,
      { type: "button", value: key, ariaLabel: label, ariaPressed: picked.has(key), onclick: toggle },
      children,
    );
  }

  function scene(picture) {
    const drawBox = (box) => {
      const label = box.name && h("span.label", box.name);
      if (box.name && search.unnamed) return h("div.box.context", { hidden: picture.has_photo }, label);
      return pickable(".box.pick", cutOut(picture, box), `${box.name ?? "Unnamed"} box ${box.id}`, label);
    };
    return roving(h("div.scene", { role: "group", ariaLabel: `Image ${picture.image}` }, figure(picture, drawBox)));
  }

  const thumb = (picture) => pickable(".thumb", picture, `Example ${picture.ids.join(" and ")}`, figure(picture));
  const object = (picture) => pickable(".tile", picture, describe(picture), figure(picture), facts(picture));

  function drawResults(found) {
    if (!found.total)
      return notice("Nothing matches", "Search by a known class, an attribute or a relation. Every word has to apply.");
    const pictures =
      view === "scenes"
        ? h("div.scenes", found.pictures.map(scene))
        : roving(h("div.tiles", found.pictures.map(object)));
    const total =
      count(found.total, view === "scenes" ? "image" : "object") +
      (search.like.length ? ", most like your examples first" : "");
    return [h("p.caption", total), pictures, pager(results, found, find)];
  }

  function find(page = 0) {
    return load(results, () => get(view, { ...search, page }), drawResults);
  }

  function change(changes) {
    Object.assign(search, changes);
    words.value = search.text;
    drawViews();
    find();
  }

  function findAlike() {
    view = "objects";
    change({ text: "", like: examples().flat().slice(-LIKE_AT_MOST) });
  }

  const alike = h("button", { type: "button", onclick: findAlike }, "More like these");
  const clear = h(
    "button.quiet",
    { type: "button", onclick: () => (picked.clear(), showPicked(), title.focus()) },
    "Clear",
  );
  const draw = h(
    "button.quiet",
    { type: "button", title: "From the names that this simulation withholds", onclick: () => begin(DRAWN) },
    `Draw ${DRAWN} for me`,
  );

  function showPicked() {
    for (const button of results.querySelectorAll("[aria-pressed]")) {
      button.ariaPressed = picked.has(button.value) || button.value === keyOf(subject?.ids);
    }
    const hint = subject ? "Now pick its object, in the same image" : arity > 1 ? "Pick a subject" : "No examples yet";
    fill(status, picked.size && !subject ? h("b", count(picked.size, "example")) : h("span.muted", hint));
    fill(thumbs, [...picked.values()].slice(-THUMBNAILS).map(thumb));
    alike.hidden = !picked.size || arity > 1 || !workspace.has_features;
    clear.hidden = !picked.size;
    draw.hidden = picked.size > 0 || !workspace.is_simulation;
  }

  function begin(drawn) {
    const chosen = title.value.trim();
    if (!chosen) return (toast("give the class a name"), title.focus());
    act(tray, async () => {
      await post("classes", { name: chosen, examples: examples(), draw: drawn, arity });
      location.hash = link(chosen, "questions");
    });
  }

  const words = h("input", {
    type: "search",
    ariaLabel: "Search",
    placeholder: "A colour, or what is nearby",
    maxLength: 200,
  });
  const unnamedOnly =
    workspace.unnamed > 0 && checkbox("Only unnamed", search.unnamed, (unnamed) => change({ unnamed }));
  const views = h("div");
  const drawViews = () =>
    workspace.has_boxes &&
    fill(
      views,
      segments("Show", { scenes: "Images", objects: "Objects" }, view, (value) => ((view = value), find())),
    );
  const title = h("input", {
    value: name,
    ariaLabel: "Name of the class",
    placeholder: "Name the class",
    maxLength: 200,
  });
  const tray = h(
    "form.tray",
    { onsubmit: (event) => (event.preventDefault(), begin(0)) },
    h("div.row", thumbs, status, alike, clear, draw),
    h("div.row.naming", title, h("button.primary", name ? "Add examples" : "Start")),
  );
  drawViews();
  showPicked();
  find();
  return [
    heading(
      name ? `More examples of ${name}` : "Teach a new class",
      "Pick a few examples of it. One is enough to begin, and questions do the rest.",
    ),
    h(
      "form.toolbar",
      { role: "search", onsubmit: (event) => (event.preventDefault(), change({ text: words.value, like: [] })) },
      h("div.row.search", words, h("button", "Search")),
      views,
      !name && workspace.has_boxes && segments("Teach", { class: "A class", relation: "A relation" }, "class", teach),
      unnamedOnly,
    ),
    h(
      "div.row.suggestions",
      workspace.has_boxes &&
        workspace.suggestions.map((text) => h("button.chip", { onclick: () => change({ text, like: [] }) }, text)),
    ),
    results,
    tray,
  ];
}
