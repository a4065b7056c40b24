// The classes taught so far.

import { post } from "../api.js";
import { count, h } from "../dom.js";
import { field, form, heading, link, modal } from "../widgets.js";

export function homeScreen({ workspace, refresh }) {
  function ask(options, request) {
    const cancel = () => dialog.close();
    const submit = () => request().then(() => (dialog.close(), refresh()));
    const dialog = modal(".prompt", options.title, form(".fields", { ...options, submit, cancel }));
  }

  function rename({ name }) {
    const input = h("input", { value: name, maxLength: 200 });
    const text = "Its examples, answers and rules follow, and so do any of your annotations that bear the name.";
    const options = { title: `Rename ${name}`, text, fields: field("New name", input), action: "Rename" };
    ask(options, () => post("rename", { name, to: input.value.trim() }));
    input.select();
  }

  function remove({ name, answers }) {
    const text = `This removes its labels and rules, and withdraws ${count(answers, "answer")}, whoever gave them.`;
    const options = { title: `Delete ${name}?`, text: `${text} Your annotations stay.`, action: "Delete" };
    ask(options, () => post("forget", { name }));
    document.querySelector("dialog button[type=button]").focus();
  }

  const card = (taught) =>
    h(
      "div.card.taught",
      h("h2", h("a", { href: link(taught.name, "questions") }, taught.name)),
      h(
        "span.muted",
        taught.arity > 1 && "Relation · ",
        taught.answers ? count(taught.answers, "answer") : "No answers yet",
      ),
      h(
        "div.row",
        h("button.quiet", { ariaLabel: `Rename ${taught.name}`, onclick: () => rename(taught) }, "Rename"),
        h("button.quiet", { ariaLabel: `Delete ${taught.name}`, onclick: () => remove(taught) }, "Delete"),
      ),
    );
  const holdings = `${count(workspace.objects, "object")} in ${count(workspace.images, "image")}.`;
  return [
    heading(
      "Classes",
      holdings + (workspace.is_simulation ? " This is a simulation: some names are withheld." : ""),
      h("a.button", { href: "#/export" }, "Export all"),
      h("a.button.primary", { href: "#/new" }, "New class"),
    ),
    h("div.cards", workspace.classes.map(card)),
  ];
}
