// The table of a class's rules.

import { get, post } from "../api.js";
import { fill, h, number, percent } from "../dom.js";
import { act, activity, load } from "../loading.js";
import { heading, notice, voices } from "../widgets.js";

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
  const status = h("div.browsing", { role: "status" });

  function browserCell({ rule }) {
    const cell = h("td.action");
    const button = h("button", { onclick: () => act(cell, open) }, "Neo4j Browser");
    let link = null;

    /** A link is handed out only while its server answers, which `lacq neo4j stop` may have changed. */
    async function open() {
      if (!link || !(await get("browser")).is_running) await prepare();
      if (navigator.userActivation?.isActive) window.open(link.url, "_blank", "noreferrer"); // or it would be blocked
    }

    async function prepare() {
      fill(button, "Preparing…");
      fill(status, activity("Preparing Neo4j Browser. The first time takes a few minutes; you can go on meanwhile."));
      link = await post("browser", { name, rule }).finally(() => (fill(button, "Neo4j Browser"), fill(status)));
      fill(button, "Open Browser ↗");
      const password = [h("code", "lacq neo4j status --show-password"), " prints the password."];
      fill(status, h("p.muted", "Log in to Browser as ", h("code", link.user), ". For a local Neo4j, ", password));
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
      h(
        "dl.legend",
        Object.entries(FIGURES).map(([title, { meaning }]) => h("div", h("dt", title), h("dd", meaning))),
      ),
    ];
  }

  load(place, () => get("rules", { name }), draw);
  return [heading("Rules", "Those that were asked about, and those that agree best with the labels."), status, place];
}
