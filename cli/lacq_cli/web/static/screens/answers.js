// Everyone's answers, with the disagreements first.

import { get } from "../api.js";
import { count, duration, h } from "../dom.js";
import { heading, link, load, notice, voices } from "../widgets.js";

export function answersScreen({ name }) {
  const place = h("div.results");

  function drawLine(opinions) {
    const { kind, subject } = opinions.answers[0];
    const times = opinions.answers.map((answer) => answer.seconds).filter((seconds) => seconds !== null);
    return h(
      "tr",
      h("th", { scope: "row" }, h("p", opinions.text), kind !== "similarity" && h("code", subject.join(", "))),
      h("td.said", voices(opinions)),
      h("td.figure-cell", { "data-title": "Time" }, times.map(duration).join(", ") || "–"),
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
        h("thead", h("tr", h("th", "Question"), h("th", "Answers"), h("th.figure-cell", "Time"))),
        h("tbody", lines.map(drawLine)),
      ),
    ];
  }

  load(place, () => get("answers", { name }), draw);
  return [heading("Answers", "Where people disagree, the model is given their average."), place];
}
