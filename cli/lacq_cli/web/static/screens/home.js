// The classes taught so far.

import { count, h } from "../dom.js";
import { heading, link } from "../widgets.js";

export function homeScreen({ workspace }) {
  const card = ({ name, answers }) =>
    h(
      "a.card.taught",
      { href: link(name, "questions") },
      h("h2", name),
      h("span.muted", answers ? count(answers, "answer") : "No answers yet"),
    );
  const holdings = `${count(workspace.objects, "object")} in ${count(workspace.images, "image")}.`;
  return [
    heading(
      "Classes",
      holdings + (workspace.is_simulation ? " This is a simulation: some names are withheld." : ""),
      h("a.button.primary", { href: "#/new" }, "New class"),
    ),
    h("div.cards", workspace.classes.map(card)),
  ];
}
