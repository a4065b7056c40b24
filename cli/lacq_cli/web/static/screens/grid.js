// A grid question: click every member, and send them all at once.

import { fill, h } from "../dom.js";
import { keyed } from "../keys.js";
import { toast } from "../loading.js";
import { inHistory } from "../memory.js";
import { describe, figure, isDrawn } from "../picture.js";
import { Slots, slot, tool } from "../slots.js";

const MARKS = { y: "✓ yes", s: "not sure", n: "" };
const PRESSED = { y: "true", s: "mixed", n: "false" };

const columnsFor = (size) => (size <= 4 ? Math.min(size, 2) : size <= 6 ? 3 : size <= 12 ? 4 : 6);

/** `reply` is given a key for each tile, and "-" for one whose photograph did not load. */
export function drawGrid({ ticket, samples: [{ pictures }] }, reply, undo) {
  const kept = inHistory.get("grid", {});
  const keys = kept.ticket === ticket ? kept.keys : pictures.map(() => "n");
  const tally = h("span");

  function drawTally() {
    const members = keys.filter((key) => key === "y").length;
    fill(tally, members ? `Send ${members} of ${keys.length}` : "None of these");
  }

  function drawSlot(picture, place) {
    const badge = h("span.badge");
    const options = { type: "button", ariaLabel: describe(picture), onclick: () => toggle("y") };
    const button = h("button.tile.option-tile", options, figure(picture), badge);

    function toggle(key) {
      keys[place] = keys[place] === key ? "n" : key;
      inHistory.set("grid", { ticket, keys });
      draw();
    }

    function draw() {
      button.ariaPressed = PRESSED[keys[place]];
      fill(badge, MARKS[keys[place]]);
      drawTally();
    }

    draw();
    return slot(
      button,
      picture,
      tool("s", "?", "Not sure", () => toggle("s")),
    );
  }

  function send() {
    if (grid.showUnseen()) return toast("there are more pictures here; look at them, then send");
    reply(slots.map((each, place) => (isDrawn(each) ? keys[place] : "-")).join(""));
  }

  const slots = pictures.map(drawSlot);
  const grid = new Slots(".grid.judged", slots);
  const columns = columnsFor(slots.length);
  grid.element.style.setProperty("--columns", columns);
  grid.element.style.setProperty("--rows", Math.ceil(slots.length / columns));
  const hint = (key, text) => h("span", h("kbd", key), text);
  return [
    h(
      "div.replies.sending",
      keyed(".primary.reply", "Enter", send, tally),
      undo,
      h("p.hints", hint("←→", "move"), hint("space", "yes"), hint("s", "not sure"), hint("v", "whole photograph")),
    ),
    grid.element,
  ];
}
