// The labels, a page at a time. The list keeps its order until the person asks for a new sort.

import { get, save } from "../api.js";
import { Stopwatch, count, fill, h, percent } from "../dom.js";
import { keyed } from "../keys.js";
import { act, load, toast } from "../loading.js";
import { inHistory } from "../memory.js";
import { describe, facts, figure, isDrawn } from "../picture.js";
import { Slots, slot, tool } from "../slots.js";
import { checkbox, heading, labelCount, link, notice, pager, segments } from "../widgets.js";

const PARTS = { labelled: "Labelled", missed: "Likely misses", unlabelled: "Left out", given: "Examples and answers" };
const UNANSWERED = "-";

function badgeOf({ source, probability, is_labelled, is_disputed, is_annotated }) {
  if (is_disputed) return is_labelled ? "Disputed · mostly yes" : "Disputed";
  if (source === "model") return percent(Math.min(probability, 0.99));
  if (source === "example") return is_annotated ? "annotated" : "example";
  return is_labelled ? "✓ yes" : is_annotated ? "✕ rejected" : "✕ no";
}

export function reviewScreen({ workspace, name, by, signal }) {
  const hasSomePhotos = workspace.photographs > 0 && workspace.photographs < workspace.images;
  const query = inHistory.get("review", { name, part: "labelled", ascending: false, photos: hasSomePhotos, page: 0 });
  const results = h("div.results");
  const stopwatch = new Stopwatch(results, signal);
  const status = h("div.picked", { role: "status" });
  const steps = []; // this visit's, for undo
  let page = null; // the one on the screen
  let pending = 0;

  const undo = keyed(".quiet", "u", () => act(tray, undoLast), "Undo");
  const confirm = keyed(".primary", "c", () => act(tray, confirmPage), "Confirm this page");
  const sort = keyed("", "r", () => change({ page: 0 }), "Sort again");
  const tray = h("div.tray", status, h("div.row", undo, sort, confirm));

  function change(changes) {
    Object.assign(query, { listing: null }, changes);
    page = null;
    drawTray();
    return load(results, () => get("labels", query), drawPage);
  }

  function drawTray() {
    const saved = steps.reduce((sum, step) => sum + step.size, 0);
    const hint = h("span.muted", "Confirming records each label here as your answer");
    fill(status, saved ? [h("b", count(saved, "answer")), h("span.muted", " saved")] : hint);
    undo.disabled = !steps.length;
    confirm.disabled = !page?.tiles.some((tile) => tile.cell.source === "model");
  }

  /** Send something, then show the tiles as the service has them, with everyone's answers. */
  async function record(path, body, onSaved) {
    const shown = page;
    pending += 1;
    try {
      onSaved(await save(path, { name, by, ...body }));
    } finally {
      pending -= 1;
      const fresh = !pending && shown && (await get("labels", query).catch(() => null));
      if (fresh && !pending && shown === page && !signal.aborted) {
        if (fresh.listing !== query.listing) await change({ listing: fresh.listing });
        else shown.tiles.forEach((tile, place) => tile.draw(fresh.cells[place]));
      }
      drawTray();
    }
  }

  function judge(keys) {
    const body = { ticket: page.ticket, key: keys.join(""), seconds: stopwatch.seconds };
    stopwatch.restart();
    return record("judgements", body, (step) => step && steps.push(step));
  }

  const undoLast = () => record("judgements/undo", { at: steps.at(-1).at }, () => steps.pop());

  function confirmPage() {
    if (page.slots.showUnseen()) return toast("there are more labels on this page; look at them, then confirm");
    const keyOf = ({ cell, element }) =>
      cell.source === "model" && isDrawn(element) ? (cell.is_labelled ? "y" : "n") : UNANSWERED;
    return judge(page.tiles.map(keyOf));
  }

  function tileOf(cell, place) {
    const badge = h("span.badge");
    const options = { type: "button", onclick: () => say(!tile.cell.is_labelled) };
    const button = h("button.tile.cell", options, figure(cell.picture), badge, facts(cell.picture));
    const tools = [tool("y", "✓", `Yes, ${name}`, () => say(true)), tool("n", "✕", `Not ${name}`, () => say(false))];
    const tile = { element: slot(button, cell.picture, tools), draw };

    function draw(next) {
      tile.cell = next;
      fill(badge, badgeOf(next));
      badge.title = next.opinions?.answers.map((answer) => `${answer.by}: ${answer.value}`).join(", ") ?? "";
      button.ariaPressed = next.is_labelled;
      button.ariaLabel = `${describe(cell.picture)}. ${name}: ${badge.textContent}`;
      button.dataset.source = next.is_disputed ? "disputed" : next.source;
    }

    function say(is_labelled) {
      if (!page) return;
      const before = tile.cell;
      draw({ ...before, is_labelled, is_disputed: false, source: "answer" });
      if (before.is_annotated && !is_labelled)
        toast(
          `this is your own annotation, and it stays in your data. Every export now marks it as rejected, ` +
            "and those for training leave it out. Undo takes that back",
        );
      const keys = page.tiles.map((_, other) => (other === place ? (is_labelled ? "y" : "n") : UNANSWERED));
      judge(keys).catch((error) => (draw(before), toast(error.message)));
    }

    draw(cell);
    return tile;
  }

  function drawPage(found) {
    if (query.listing && found.listing !== query.listing) toast("the data has changed, so the list is sorted anew");
    inHistory.set("review", Object.assign(query, { listing: found.listing, page: found.page }));
    const tiles = found.cells.map(tileOf);
    page = {
      ticket: found.ticket,
      tiles,
      slots: new Slots(
        "",
        tiles.map((tile) => tile.element),
      ),
    };
    drawTray();
    const which = query.photos ? " with a photograph" : "";
    if (!found.total) {
      const more = h("a.button.primary", { href: link(name, "questions") }, "Answer more questions");
      return notice(`Nothing here${which}`, `${labelCount(found)}. More answers or examples will change that.`, more);
    }
    return [
      h(
        "p.caption",
        h("span", `${count(found.total, "object")}${which} in this list`),
        h("span", labelCount(found), ", when sorted"),
      ),
      page.slots.element,
      pager(results, found, (next) => change({ page: next, listing: found.listing })),
    ];
  }

  change({ listing: query.listing });
  return [
    heading("Review the labels", "Click any that is wrong, then confirm the page. The model learns from both."),
    h(
      "div.toolbar",
      segments("Part", PARTS, query.part, (part) => change({ part, page: 0 })),
      checkbox("Least likely first", query.ascending, (ascending) => change({ ascending, page: 0 })),
      hasSomePhotos && checkbox("Only photographs", query.photos, (photos) => change({ photos, page: 0 })),
    ),
    results,
    tray,
  ];
}
