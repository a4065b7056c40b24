// Starting a class from its name, from examples or from both; and adding examples to one.

import { get, post } from "../api.js";
import { count, fill, h } from "../dom.js";
import { roving } from "../keys.js";
import { act, load, toast } from "../loading.js";
import { inTab } from "../memory.js";
import { tile } from "../picture.js";
import { checkbox, heading, link, notice, pager, segments } from "../widgets.js";
import { Picks } from "./picks.js";

const DRAWN = 5;
const LIKE_AT_MOST = 20;
const THUMBNAILS = 4;
const TYPING = 300; // ms without a key, after which the name is looked for

export function startScreen({ workspace, name, taught, signal }) {
  const memory = `start.${workspace.version}.${name}`; // after an ingest, an id may mean another box
  const arity = taught?.arity ?? 1;
  const draft = inTab.get(memory, {
    title: name,
    arity,
    pictures: [],
    view: workspace.has_boxes && (arity > 1 || (workspace.photographs && !workspace.reads_text)) ? "scenes" : "objects",
    search: {
      text: workspace.reads_text && arity === 1 ? name : "",
      unnamed: workspace.unnamed > 0 && arity === 1,
      like: [],
      page: 0,
    },
  });
  const { search } = draft;
  const picks = new Picks(draft.arity, draft.pictures, drawPicks);
  const [results, controls, warning] = [h("div.results"), h("div.toolbar"), h("p.enough.warn", { role: "alert" })];
  const [status, thumbs] = [h("div.picked", { role: "status" }), h("div.thumbs")];
  let typing;
  signal.addEventListener("abort", () => clearTimeout(typing));

  const remember = () =>
    inTab.set(memory, { ...draft, title: title.value, arity: picks.arity, pictures: picks.pictures });
  const namesake = () => !name && workspace.classes.find((each) => each.name === title.value.trim());

  function find(changes = {}) {
    clearTimeout(typing);
    Object.assign(search, { page: 0 }, changes);
    words.value = search.text;
    remember();
    return load(results, () => get(draft.view, search), drawResults);
  }

  function drawResults(found) {
    if (!found.total)
      return notice("Nothing matches", "Search by a known class, an attribute or a relation. Every word has to apply.");
    const isScenes = draft.view === "scenes";
    const pictures = isScenes
      ? h(
          "div.scenes",
          found.pictures.map((picture) => picks.scene(picture, search)),
        )
      : roving(
          h(
            "div.tiles",
            found.pictures.map((picture) => picks.tile(picture)),
          ),
        );
    const likeness = search.like.length ? "your examples" : found.by_looks && `“${search.text}”`;
    const total = count(found.total, isScenes ? "image" : "object") + (likeness ? `, most like ${likeness} first` : "");
    return [h("p.caption", total), pictures, pager(results, found, (page) => find({ page }))];
  }

  function drawControls() {
    const show = (view) => ((draft.view = view), find());
    const kinds = { 1: "A class", 2: "A relation" };
    fill(
      controls,
      h(
        "form.row.search",
        { role: "search", onsubmit: (event) => (event.preventDefault(), find({ text: words.value, like: [] })) },
        words,
        h("button", "Search"),
      ),
      workspace.has_boxes && segments("Show", { scenes: "Images", objects: "Objects" }, draft.view, show),
      !name && workspace.has_boxes && segments("Teach", kinds, String(picks.arity), (kind) => teach(Number(kind))),
      workspace.unnamed > 0 && checkbox("Only unnamed", search.unnamed, (unnamed) => find({ unnamed })),
      workspace.reads_text && checkbox("Search annotations only", search.annotated, (annotated) => find({ annotated })),
    );
  }

  function teach(next) {
    picks.clear(next);
    if (next === 1) return;
    draft.view = "scenes";
    find({ unnamed: false, like: [], text: "" });
    drawControls();
    controls.querySelector("[name=Teach]:checked").focus();
  }

  function findAlike() {
    draft.view = "objects";
    find({ text: "", like: picks.examples.flat().slice(-LIKE_AT_MOST) });
    drawControls();
  }

  function drawPicks() {
    const size = picks.pictures.length;
    for (const button of results.querySelectorAll("[aria-pressed]")) button.ariaPressed = picks.has(button.value);
    const none =
      picks.arity > 1 ? "Pick a subject" : workspace.reads_text && !name ? "Examples are optional" : "None picked yet";
    const hint = picks.subject ? "Now pick its object, in the same image" : none;
    fill(status, size && !picks.subject ? h("b", count(size, "example")) : h("span.muted", hint));
    fill(
      thumbs,
      picks.pictures.slice(-THUMBNAILS).map((picture) => picks.thumb(picture)),
    );
    alike.hidden = !size || picks.arity > 1 || !workspace.has_features;
    clear.hidden = !size;
    draw.hidden = size > 0 || !workspace.is_simulation || Boolean(name);
    remember();
  }

  /** A name that is taught never starts anything. Adding to its class takes a button of its own. */
  function drawWarning() {
    const other = namesake();
    const join = h(
      "button",
      { type: "button", onclick: () => begin({ is_new: false }) },
      `Add my picks to ${other?.name}`,
    );
    const open = other && h("a", { href: link(other.name, "questions") }, "Open it");
    fill(
      warning,
      other && [
        h("span", h("b", `“${other.name}” is taught already.`), " Choose another name for a new class."),
        open,
        join,
      ],
    );
    submit.disabled = Boolean(other);
  }

  function onName() {
    drawWarning();
    remember();
    clearTimeout(typing);
    if (workspace.reads_text && picks.arity === 1)
      typing = setTimeout(() => find({ text: title.value.trim(), like: [] }), TYPING);
  }

  function begin(options = {}) {
    const chosen = title.value.trim();
    if (!chosen) return (toast("give the class a name"), title.focus());
    act(tray, async () => {
      const body = { name: chosen, examples: picks.examples, arity: picks.arity, is_new: !name, ...options };
      await post("classes", body).catch(async (error) => {
        if (error.status === 409) ((workspace.classes = (await get("workspace")).classes), drawWarning());
        throw error;
      });
      clearTimeout(typing);
      inTab.set(memory, null);
      location.hash = link(chosen, "questions");
    });
  }

  const button = (selector, text, onclick, options) =>
    h(`button${selector}`, { type: "button", onclick, ...options }, text);
  const alike = button("", "More like these", findAlike);
  const clear = button(".quiet", "Clear", () => (picks.clear(), words.focus()));
  const draw = button(".quiet", `Draw ${DRAWN} for me`, () => begin({ draw: DRAWN }), {
    title: "From the withheld names",
  });
  const submit = button(".primary", name ? "Add examples" : "Start", () => begin());
  const tray = h("div.tray", h("div.row", thumbs, status, alike, clear, draw), submit);
  const placeholder = workspace.reads_text ? "What it looks like: red van" : "A colour, or what is nearby";
  const words = h("input", { type: "search", ariaLabel: "Search", placeholder, maxLength: 200 });
  const title = h("input.title", {
    value: draft.title,
    ariaLabel: "Name of the class",
    placeholder: "Name the class",
    maxLength: 200,
    autofocus: true,
    oninput: onName,
    onkeydown: (event) => event.key === "Enter" && !event.isComposing && submit.click(),
  });
  const suggestion = (text) => h("button.chip", { onclick: () => find({ text, like: [] }) }, text);
  const advice = workspace.reads_text
    ? "Type its name to see the likeliest boxes. Pick examples if you like; questions do the rest."
    : "Name it, and pick a few examples. One is enough to begin, and questions do the rest.";
  drawControls();
  drawPicks();
  drawWarning();
  find({ page: search.page });
  return [
    name
      ? [heading(`More examples of ${name}`), existing(name)]
      : [heading("Teach a new class", advice), title, warning],
    controls,
    h("div.row.suggestions", workspace.has_boxes && workspace.suggestions.map(suggestion)),
    results,
    tray,
  ];
}

function existing(name) {
  const place = h("section.existing", { ariaLabel: "Its examples so far" });
  const draw = ({ total, pictures }) => [
    h("h2.caption", total ? `${count(total, "example")} so far` : "No examples so far"),
    h("div.tiles.small", pictures.map(tile)),
  ];
  load(place, () => get("examples", { name }), draw);
  return place;
}
