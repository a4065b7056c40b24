// The spot check: a few random objects to judge, and the precision and recall that follow from them.

import { get, post, save } from "../api.js";
import { Stopwatch, count, h, number, percent, sentence } from "../dom.js";
import { keyed } from "../keys.js";
import { act, load, reveal, toast } from "../loading.js";
import { isDrawn, portrait } from "../picture.js";
import { choices, labelCount, link, meter, notice } from "../widgets.js";

const UNLABELLED = 20;
const YES_OR_NO = [
  { key: "y", value: "yes" },
  { key: "n", value: "no" },
];

export function checkScreen({ name, by, signal }) {
  const place = h("section.asking.narrow.wider");
  const stopwatch = new Stopwatch(place, signal);
  const steps = []; // the replies given on this visit
  place.addEventListener("shown", () => place.querySelector("h1")?.focus({ preventScroll: true }));

  const show = () => load(place, () => get("check", { name, by }), draw);

  function begin() {
    steps.length = 0;
    const unlessEmpty = (error) => (error.status === 400 ? { refusal: error.message } : Promise.reject(error));
    load(place, () => post("check", { name, by, unlabelled: UNLABELLED }).catch(unlessEmpty), draw);
  }

  const thenDraw = (action) =>
    act(place, async () => {
      await action().catch((error) => (error.status === 409 ? toast(error.message) : Promise.reject(error)));
      await get("check", { name, by }).then((check) => reveal(place, draw(check)), show);
    });

  function draw(check) {
    if (!check) {
      const text = `Judge up to 20 labels and ${UNLABELLED} other objects, drawn at random and mixed. That gives precision and recall, each with a 95% interval.`;
      return notice("How good are the labels?", text, h("button.primary", { onclick: begin }, "Start a spot check"));
    }
    if (check.refusal) {
      const more = h("a.button.primary", { href: link(name, "questions") }, "Answer more questions");
      return notice("No labels to check", sentence(check.refusal), more);
    }
    const withdraw = () => save("judgements/undo", { name, by, at: steps.at(-1).at }).then(() => steps.pop());
    const undo = keyed(".quiet", "u", () => thenDraw(withdraw), "Undo");
    undo.disabled = !steps.length;
    return check.estimate ? drawEstimate(check, undo) : drawQuestion(check, undo);
  }

  function drawQuestion({ done, size, text, ticket, picture }, undo) {
    const shown = portrait(picture);

    function reply(key) {
      if (key !== "s" && !isDrawn(shown.querySelector(".judged")))
        return toast("the photograph did not load; reload the page, or choose Can't tell");
      thenDraw(async () => {
        const step = await save("judgements", { name, by, ticket, key, seconds: stopwatch.seconds });
        if (step) steps.push(step);
      });
    }

    const unsure = keyed(".quiet.reply", "s", () => reply("s"), "Can't tell");
    return [
      h("div.steps", h("p.eyebrow", `Spot check · ${done + 1} of ${size}`), meter(done / size)),
      h("h1.question.short", { tabIndex: -1 }, text),
      h("div.replies", choices(YES_OR_NO, reply), h("div.row", unsure, undo)),
      shown,
    ];
  }

  function drawEstimate({ counts, population, unseen, undecided, estimate, recall }, undo) {
    const { right, wrong, unsure, precision } = estimate;
    const drawn = right + wrong + unsure;
    return h(
      "section.card.estimate",
      counts && h("p.eyebrow", `At the draw: ${labelCount(counts)}`),
      drawInterval("h1", "Precision", estimate, precision),
      h(
        "p",
        precision !== null && h("b", `The sample's precision is ${percent(precision)}. `),
        `Of ${number(drawn)} drawn from the ${count(population, "label")} that the model gave by itself: `,
        `${right} right, ${wrong} wrong${unsure ? `, ${unsure} undecided` : ""}.`,
        unsure > 0 && " The interval allows for the undecided ones going either way.",
      ),
      recall && [
        drawInterval("h2", "Recall", recall, recall.median),
        h(
          "p",
          `Of ${number(recall.drawn)} drawn from those without a label, ${recall.missed} should have had one. `,
          "So few cannot rule out rare misses, so this interval also leans on the model's probabilities.",
        ),
      ],
      unseen > 0 && h("p.chip.warn", `This says nothing of the ${count(unseen, "label")} without a photograph.`),
      undecided > 0 && h("p.chip.warn", `This says nothing of the ${count(undecided, "label")} skipped earlier.`),
      h(
        "p.muted",
        "These are 95% intervals for the labels as they stood at the draw. ",
        "The model has since learned from your replies, so check again to measure the new labels.",
      ),
      h(
        "div.row",
        h("a.button.primary", { href: link(name, "export") }, "Export the labels"),
        h("button", { onclick: begin }, "Check again"),
        steps.length > 0 && undo,
      ),
    );
  }

  show();
  return place;
}

function drawInterval(tag, title, { low, high }, point) {
  const [from, to] = [Math.floor(low * 100 + 1e-9), Math.ceil(high * 100 - 1e-9)];
  const text = from === to ? `${title} is ${from}%` : `${title} is between ${from}% and ${to}%`;
  return [
    h(`${tag}.finding`, { tabIndex: -1 }, text),
    h(
      "div.interval",
      { ariaHidden: true },
      h("span.range", { style: { left: `${from}%`, width: `${to - from}%` } }),
      point !== null && h("span.point", { style: { left: percent(point) } }),
    ),
  ];
}
