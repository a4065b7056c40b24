// Everyone's answers, with the disagreements first.

import { get } from "../api.js";
import { count, h } from "../dom.js";
import { load } from "../loading.js";
import { inHistory } from "../memory.js";
import { describe, figure, showInPhotograph } from "../picture.js";
import { heading, link, notice, voices } from "../widgets.js";

const AT_ONCE = 50;

export function answersScreen({ name }) {
  const place = h("div.results");
  let shown = inHistory.get("shown", AT_ONCE);
  const show = () => load(place, () => get("answers", { name, pictures: shown }), draw);

  function showMore() {
    const top = scrollY;
    inHistory.set("shown", (shown += AT_ONCE));
    show().then(() => scrollTo(0, top));
  }

  function drawLine(line) {
    const { picture, text, answers } = line;
    const view = picture && { ariaLabel: describe(picture), onclick: () => showInPhotograph(picture) };
    const about = h("div", h("p", text), answers[0].kind !== "similarity" && h("code", answers[0].subject.join(", ")));
    return h(
      "tr",
      h("th", { scope: "row" }, h("div.asked", picture && h("button.tile", view, figure(picture)), about)),
      h("td.said.wide", voices(line, { timed: true })),
    );
  }

  function draw(lines) {
    const begin = h("a.button.primary", { href: link(name, "questions") }, "Answer a question");
    if (!lines.length)
      return notice("No answers yet", "They appear here, with who gave them and how long they took.", begin);
    const disputed = lines.filter((line) => line.is_disputed).length;
    return [
      h("p.caption", `${count(lines.length, "question")}, ${disputed || "none"} disputed`),
      h(
        "table.card",
        h("thead", h("tr", h("th", "Question"), h("th", "Who said what, and how long they took"))),
        h("tbody", lines.slice(0, shown).map(drawLine)),
      ),
      lines.length > shown && h("nav.pager", h("button", { onclick: showMore }, "Show more")),
    ];
  }

  show();
  const text = "Where people disagree, the model is given their average. A grid's time is shared among its objects.";
  return [heading("Answers", text), place];
}
