// Saving the labels as a file.

import { address, send } from "../api.js";
import { fill, h } from "../dom.js";
import { act, heading } from "../widgets.js";

const FORMATS = {
  csv: ["CSV", "A row per label, with its probability and source."],
  jsonl: ["JSON Lines", "The same rows, one JSON object a line."],
  "coco-training": ["COCO for training", "Named and labelled boxes alike, as a detector expects them."],
  coco: ["COCO", "The whole dataset, with each guess marked as one."],
  gqa: ["GQA", "The whole scene graphs, with each guess marked as one."],
};

export function exportScreen({ workspace, name }) {
  const status = h("span.muted", { role: "status" });
  const threshold = h("input", { type: "number", min: 0, max: 1, step: "any", value: 0.5, required: true });

  function option(value, place) {
    const [title, text] = FORMATS[value] ?? [value];
    return h(
      "label.option",
      h("input", { type: "radio", name: "format", value, checked: place === 0 }),
      h("span", h("b", title), h("small.muted", text)),
    );
  }

  async function download() {
    fill(status, "Writing…");
    const query = { name, format: form.elements.format.value, min_probability: threshold.valueAsNumber };
    const response = await send(address("export", query)).finally(() => fill(status));
    const [, suffix] = response.headers.get("Content-Disposition").match(/labels([.\w]+)/);
    const anchor = h("a", { href: URL.createObjectURL(await response.blob()), download: name + suffix });
    anchor.click();
    URL.revokeObjectURL(anchor.href);
    fill(status, `Downloaded ${anchor.download}`);
  }

  const form = h(
    "form.card.exporting",
    { onsubmit: (event) => (event.preventDefault(), act(form, download)) },
    h("div.options", { role: "radiogroup", ariaLabel: "Format" }, workspace.formats.map(option)),
    h("label.field", "Lowest probability", threshold, h("small.muted", "At 0 the file holds the whole pool.")),
    h("div.row", h("button.primary", "Download"), status),
  );
  const more = h("p.muted", "YOLO folders and the trained model come from ", h("code", "lacq export"), ".");
  return h("div.narrow", heading("Export the labels", "They follow every answer so far."), form, more);
}
