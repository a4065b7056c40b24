// Saving the labels of one class, or of all, as a file.

import { address, get, send } from "../api.js";
import { fill, h, sentence } from "../dom.js";
import { act, load } from "../loading.js";
import { heading, labelCount, segments } from "../widgets.js";

const FORMATS = {
  csv: ["CSV", "A row per label and example, with its probability and source."],
  jsonl: ["JSON Lines", "The same rows, one JSON object a line."],
  coco: ["COCO", "The whole dataset, with each guess marked as one."],
  yolo: ["YOLO", "A zip of the label files."],
  voc: ["Pascal VOC", "A zip of the XML files."],
  gqa: ["GQA", "The whole scene graphs, with each guess marked as one."],
  "coco-training": ["COCO for training", "Named and labelled boxes alike, as a detector expects them."],
  "yolo-training": ["YOLO for training", "A zip of such boxes, with the photographs."],
  "voc-training": ["Pascal VOC for training", "A zip of such boxes, with the photographs."],
};

export function exportScreen({ workspace, taught }) {
  let chosen = taught; // or nothing, for all classes
  const status = h("div.muted", { role: "status" });
  const formats = h("div.options", { role: "radiogroup", ariaLabel: "Format" });
  const sizes = h("div.sizes");
  const threshold = h("input", { type: "number", min: 0, max: 1, step: "any", value: 0.5, required: true });

  function option(value, place) {
    const [title, text] = FORMATS[value] ?? [value];
    return h(
      "label.option",
      h("input", { type: "radio", name: "format", value, checked: place === 0 }),
      h("span", h("b", title), h("small.muted", text)),
    );
  }

  function choose(next) {
    chosen = next;
    fill(formats, (chosen ?? workspace).formats.map(option));
    const line = (counts) => h("p", h("b", counts.name), `: ${labelCount(counts)}`);
    const note = h("small.muted", "At a probability of 0.5. The file holds the examples too.");
    load(
      sizes,
      () => get("counts", { name: chosen?.name }),
      (all) => [all.map(line), note],
    );
  }

  async function download() {
    fill(status, "Writing…");
    const query = { name: chosen?.name, format: form.elements.format.value, min_probability: threshold.valueAsNumber };
    const response = await send(address("export", query)).finally(() => fill(status));
    const [, suffix] = response.headers.get("Content-Disposition").match(/labels([-.\w]+)/);
    const href = URL.createObjectURL(await response.blob());
    const anchor = h("a", { href, download: (query.name ?? "labels") + suffix });
    anchor.click();
    URL.revokeObjectURL(href);
    const notes = JSON.parse(response.headers.get("Lacq-Notes"));
    fill(
      status,
      h("p", `Downloaded ${anchor.download}`),
      notes.map((text) => h("p", sentence(text))),
    );
  }

  const scopes = { one: taught?.arity > 1 ? "This relation" : "This class", all: "All classes" };
  const form = h(
    "form.card.exporting",
    { onsubmit: (event) => (event.preventDefault(), act(form, download)) },
    taught &&
      h(
        "div",
        segments("Export", scopes, "one", (scope) => choose(scope === "one" ? taught : null)),
      ),
    sizes,
    formats,
    h("label.field", "Lowest probability", threshold, h("small.muted", "At 0 the file holds the whole pool.")),
    h("div.row", h("button.primary", "Download")),
    status,
  );
  choose(taught);
  const more = h("p.muted", "The trained model comes from ", h("code", "lacq export"), ".");
  return h("div.narrow.wider", heading("Export the labels", "They follow every answer so far."), form, more);
}
