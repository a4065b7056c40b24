// The grid of labels. A click corrects one; the tiles stay where they are until the person asks for a new sort.

import { get, post } from "../api.js";
import { Stopwatch, count, fill, h, keyed, percent, roving } from "../dom.js";
import { describe, facts, figure } from "../picture.js";
import { act, checkbox, heading, link, load, notice, pager, segments, toast } from "../widgets.js";

const PARTS = { labelled: "Labelled", unlabelled: "Left out", given: "Examples and corrections" };

export function reviewScreen({ workspace, name, by, signal }) {
  const hasSomePhotos = workspace.photographs > 0 && workspace.photographs < workspace.images;
  const query = { name, part: "labelled", ascending: false, photos: hasSomePhotos, page: 0 };
  const stopwatch = new Stopwatch(signal);
  const results = h("div.results");
  const status = h("div.picked", { role: "status" });
  let corrections = []; // since the last sort: each answer's number, its cell, and how to draw that as it was
  const undo = keyed(".quiet", "u", () => act(tray, undoLast), "Undo");
  const tray = h(
    "div.tray",
    { hidden: true },
    status,
    h(
      "div.row",
      undo,
      keyed(".primary", "r", () => change({}), "Sort again"),
    ),
  );

  function change(changes) {
    Object.assign(query, changes);
    corrections = [];
    tray.hidden = true;
    return load(results, () => get("labels", query), drawGrid);
  }

  function showCorrections() {
    tray.hidden = !corrections.length;
    fill(status, h("b", count(corrections.length, "correction")), h("span.muted", " saved"));
  }

  async function undoLast() {
    if (!corrections.length) return;
    await post("undo", { name, by, number: corrections.at(-1).number });
    corrections.pop().restore();
    showCorrections();
  }

  function drawCell(cell) {
    const badge = h("span.badge");
    const button = h(
      "button.tile.cell",
      { type: "button", onclick: correct },
      figure(cell.picture),
      badge,
      facts(cell.picture),
    );
    let state = cell;

    function drawState(next) {
      state = next;
      const said = state.probability === 0.5 ? "disputed" : state.is_labelled ? "✓ yes" : "✕ no";
      fill(
        badge,
        { model: percent(Math.min(state.probability, 0.99)), example: "example", answer: said }[state.source],
      );
      Object.assign(button, {
        ariaPressed: state.is_labelled,
        ariaLabel: `${describe(cell.picture)}. ${name}: ${badge.textContent}`,
      });
      button.dataset.source = state.source;
    }

    async function correct() {
      if (button.ariaBusy === "true") return;
      const [before, is_labelled] = [state, !state.is_labelled];
      const reply = { name, by, ids: cell.picture.ids, key: is_labelled ? "y" : "n", seconds: stopwatch.seconds };
      stopwatch.restart();
      button.ariaBusy = true;
      drawState({ is_labelled, source: "answer" });
      try {
        const { number } = await post("labels", reply);
        const restore = () => (cell.source === "answer" ? change({}) : drawState(cell)); // that answer was replaced
        corrections = [...corrections.filter((other) => other.cell !== cell), { number, cell, restore }];
        corrections.sort((one, other) => one.number - other.number);
        showCorrections();
      } catch (error) {
        drawState(before);
        toast(error.message);
      }
      button.ariaBusy = false;
    }

    drawState(cell);
    return button;
  }

  function drawGrid(grid) {
    stopwatch.restart();
    const which = query.photos ? " with a photograph" : "";
    if (!grid.total) {
      const more = h("a.button.primary", { href: link(name, "questions") }, "Answer more questions");
      return notice(
        `Nothing here${which}`,
        `lacq has labelled ${count(grid.labelled, "object")} so far. More answers or examples will change that.`,
        more,
      );
    }
    const caption = h(
      "p.caption",
      h("span", count(grid.total, "object") + which),
      grid.total !== grid.labelled && h("span", `${count(grid.labelled, "label")} in all`),
    );
    return [
      caption,
      roving(h("div.tiles", grid.cells.map(drawCell))),
      pager(results, grid, (page) => change({ page })),
    ];
  }

  change({});
  return [
    heading("Review the labels", "Click any that is wrong. The model learns from each correction."),
    h(
      "div.toolbar",
      segments("Part", PARTS, query.part, (part) => change({ part, page: 0 })),
      checkbox("Least likely first", false, (ascending) => change({ ascending, page: 0 })),
      hasSomePhotos && checkbox("Only photographs", true, (photos) => change({ photos, page: 0 })),
    ),
    results,
    tray,
  ];
}
