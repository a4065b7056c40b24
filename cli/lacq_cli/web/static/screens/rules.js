// The table of a class's rules.

import { get, post } from "../api.js";
import { fill, h, number, percent } from "../dom.js";
import { act, heading, load, notice, voices } from "../widgets.js";

const FIGURES = {
  Coverage: { show: (line) => number(line.coverage), meaning: "how many objects the rule matches" },
  Precision: {
    show: (line) => percent(line.precision),
    meaning: "the model's estimate of how many of those are of the class",
  },
  Overlap: { show: (line) => percent(line.overlap), meaning: "how many another rule here also matches" },
  Conflict: {
    show: (line) => percent(line.conflict),
    meaning: "how many an opposing rule matches: one says usually or always, the other rarely or never",
  },
};

export function rulesScreen({ name }) {
  const place = h("div.results");
  const login = h("p.muted", { role: "status" });

  function browserCell({ rule }) {
    const cell = h("td.action");
    const button = h("button", { onclick: () => act(cell, prepare) }, "Neo4j Browser");

    async function prepare() {
      fill(button, "Preparing…");
      const { url, user } = await post("browser", { name, rule }).finally(() => fill(button, "Neo4j Browser"));
      fill(
        login,
        "Log in to Browser as ",
        h("code", user),
        ". For a local Neo4j, ",
        h("code", "lacq neo4j status --show-password"),
        " prints the password.",
      );
      const anchor = h("a.button", { href: url, target: "_blank", rel: "noreferrer" }, "Open Browser ↗");
      fill(cell, anchor);
      anchor.focus();
      if (navigator.userActivation?.isActive) anchor.click(); // after a long wait, a new tab would be blocked
    }

    return fill(cell, button);
  }

  function drawLine(line) {
    const said = (opinions) => [
      opinions.answers[0].kind === "recall" && h("small.muted", opinions.text),
      voices(opinions),
    ];
    return h(
      "tr",
      h("th", { scope: "row" }, h("p", line.question), h("code", line.rule)),
      h("td.said", line.opinions.length ? line.opinions.map(said) : h("span.muted", "Not asked")),
      Object.entries(FIGURES).map(([title, { show }]) => h("td.figure-cell", { "data-title": title }, show(line))),
      browserCell(line),
    );
  }

  function draw(lines) {
    if (!lines.length)
      return notice("No rules", "Rules need scenes: objects that share images, with boxes, attributes or relations.");
    const head = h(
      "tr",
      h("th", "Rule"),
      h("th", "Answer"),
      Object.keys(FIGURES).map((title) => h("th.figure-cell", title)),
      h("th", h("span.unseen", "Link")),
    );
    return [
      h("table.card", h("thead", head), h("tbody", lines.map(drawLine))),
      login,
      h(
        "dl.legend",
        Object.entries(FIGURES).map(([title, { meaning }]) => h("div", h("dt", title), h("dd", meaning))),
      ),
    ];
  }

  load(place, () => get("rules", { name }), draw);
  return [heading("Rules", "Those that were asked about, and those that agree best with the labels."), place];
}
