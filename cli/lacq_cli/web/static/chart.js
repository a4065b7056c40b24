// Estimated precision and recall against answers.

import { count, fill, h, number, percent } from "./dom.js";

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [240, 140, 34, 8, 8, 22];
const SERIES = ["recall", "precision"];
const SVG = document.getElementById("svg").namespaceURI;

function shape(tag, attributes, ...children) {
  const element = document.createElementNS(SVG, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return fill(element, ...children);
}

export function chart(points) {
  const last = points.at(-1);
  const most = Math.max(last.answers, 4);
  const x = (answers) => LEFT + ((WIDTH - LEFT - RIGHT) * answers) / most;
  const y = (share) => TOP + (HEIGHT - TOP - BOTTOM) * (1 - share);

  function series(name) {
    const known = points.filter((point) => point[name]);
    const along = (end) => known.map((point) => `${x(point.answers)},${y(point[name][end])}`);
    return shape(
      "g",
      { class: name },
      shape("polygon", { points: [...along("high"), ...along("low").reverse()].join(" ") }),
      shape("polyline", { points: along("median").join(" ") }),
      last[name] && shape("circle", { cx: x(last.answers), cy: y(last[name].median), r: 3 }),
    );
  }

  const level = (share) => [
    shape("line", { x1: LEFT, x2: WIDTH - RIGHT, y1: y(share), y2: y(share) }),
    shape("text", { x: LEFT - 5, y: y(share) + 3, "text-anchor": "end" }, percent(share)),
  ];
  const now = SERIES.map((name) => `${name} ${percent(last[name]?.median ?? null)}`).join(", ");
  const label = `Estimated after ${count(last.answers, "answer")}: ${now}`;
  return h(
    "figure.chart",
    shape(
      "svg",
      { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": label },
      [0, 0.5, 1].map(level),
      shape("text", { x: LEFT, y: HEIGHT - 6 }, "0"),
      shape("text", { x: WIDTH - RIGHT, y: HEIGHT - 6, "text-anchor": "end" }, `${number(most)} answers`),
      SERIES.map(series),
    ),
  );
}
