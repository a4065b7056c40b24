// How far a class has come, beside its questions.

import { count, duration, h, number, percent } from "../dom.js";
import { examplesAside, labelCount, link, voices } from "../widgets.js";

const range = (interval, show) =>
  [...new Set((interval ? [interval.low, interval.high] : [null]).map(show))].join(" to ");

export const summary = ({ estimate, examples }) => labelCount({ ...estimate, examples });

/** `picture` is the place of the chart, which outlasts each drawing so that it does not flicker. */
export function drawStanding({ estimate, examples, answers, seconds }, picture) {
  const stat = (name, label, value, ...more) => h(`div.stat.${name}`, h("dt", label), h("dd", h("b", value), more));
  const labelled = (estimate.is_exact ? "" : "About ") + number(estimate.labelled);
  return h(
    "section.card.stats",
    h(
      "dl",
      stat("labelled", "Labelled", labelled, h("small", examplesAside(examples))),
      stat("answers", "Answers", number(answers), seconds > 0 && h("small", `in ${duration(seconds)}`)),
      stat("precision", "Precision", range(estimate.precision, percent)),
      stat("recall", "Recall", range(estimate.recall, percent)),
    ),
    picture,
    h("small.muted", `The model's own 80% intervals. It may have missed ${range(estimate.missed, number)}.`),
  );
}

export const drawAdvice = (name) =>
  h(
    "p.enough",
    h("b", "Further questions are no longer worth asking."),
    " They would change few labels. ",
    h("a", { href: link(name, "review") }, "Review the labels"),
  );

export function drawLast({ step, opinions }) {
  if (!step) return null;
  const time = step.seconds !== null && ` in ${duration(step.seconds)}`;
  const parts = [`${step.yes} yes`, `${step.no} no`, step.unsure && `${step.unsure} not sure`].filter(Boolean);
  const disputes = step.disputed > 0 && h("span.chip.warn", `${step.disputed} disputed`);
  const grid = () => [h("p", `${count(step.size, "object")}`, time, `: ${parts.join(", ")}`), disputes];
  const single = () => [h("p", opinions.text), voices(opinions, { timed: true })];
  return h("section.card.last", h("h2.eyebrow", "Your last answer"), step.size > 1 ? grid() : single());
}
