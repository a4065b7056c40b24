// The spot check: a few random labels to judge, and the precision that follows from them.

import { get, post } from "../api.js";
import { Stopwatch, count, fill, h, keyed, number, percent, sentence } from "../dom.js";
import { portrait } from "../picture.js";
import { act, link, load, meter, notice } from "../widgets.js";
import { choices } from "./question.js";

const YES_OR_NO = [
  { key: "y", value: "yes" },
  { key: "n", value: "no" },
];

export function checkScreen({ name, by, signal }) {
  const stopwatch = new Stopwatch(signal);
  const place = h("section.asking.narrow");
  const replies = []; // the numbers of those given on this visit

  function begin() {
    replies.length = 0;
    const unlessEmpty = (error) => (error.status === 400 ? { refusal: error.message } : Promise.reject(error));
    load(place, () => post("check", { name }).catch(unlessEmpty), draw);
  }

  const thenDraw = (action) =>
    act(place, async () => {
      await action();
      fill(place, draw(await get("check", { name })));
      place.querySelector("h1")?.focus({ preventScroll: true });
    });

  function draw(check) {
    if (!check) {
      const text =
        "Judge up to 20 labels, drawn at random. It takes about a minute, and gives their precision with a 95% interval.";
      return notice("How good are the labels?", text, h("button.primary", { onclick: begin }, "Start a spot check"));
    }
    if (check.refusal) {
      return notice(
        "No labels to check",
        sentence(check.refusal),
        h("a.button.primary", { href: link(name, "questions") }, "Answer more questions"),
      );
    }
    const withdraw = () => post("undo", { name, by, number: replies.at(-1) }).then(() => replies.pop());
    const undo = Object.assign(
      keyed(".quiet", "u", () => thenDraw(withdraw), "Undo"),
      { disabled: !replies.length },
    );
    return check.estimate ? drawEstimate(check, undo) : drawQuestion(check, undo);
  }

  function drawQuestion({ done, size, text, picture }, undo) {
    const reply = (key) =>
      thenDraw(async () => {
        const answer = await post("labels", { name, by, ids: picture.ids, key, seconds: stopwatch.seconds });
        replies.push(answer.number);
      });
    stopwatch.restart();
    return [
      h("div.steps", h("p.eyebrow", `Spot check · ${done + 1} of ${size}`), meter(done / size)),
      h("h1.question", { tabIndex: -1 }, text),
      h(
        "div.replies",
        choices(YES_OR_NO, reply),
        h(
          "div.row",
          keyed(".quiet", "s", () => reply("s"), "Can't tell"),
          undo,
        ),
      ),
      portrait(picture),
    ];
  }

  function drawEstimate({ size, population, unseen, estimate }, undo) {
    const { right, wrong, unsure, precision, low, high } = estimate;
    const [from, to] = [Math.floor(low * 100 + 1e-9), Math.ceil(high * 100 - 1e-9)];
    const scope = `Among ${count(population, "label")} by the model${unseen ? " with a photograph" : ""}`;
    return h(
      "section.card.estimate",
      h("p.eyebrow", scope),
      h(
        "h1.question",
        { tabIndex: -1 },
        from === to ? `Precision is ${from}%` : `Precision is between ${from}% and ${to}%`,
      ),
      h(
        "div.interval",
        { ariaHidden: true },
        h("span.range", { style: { left: `${from}%`, width: `${to - from}%` } }),
        precision !== null && h("span.point", { style: { left: percent(precision) } }),
      ),
      h("p.caption", { ariaHidden: true }, h("span", "0%"), h("span", "50%"), h("span", "100%")),
      h(
        "p",
        `Of ${number(size)} drawn at random: ${right} right, ${wrong} wrong`,
        unsure > 0 && `, ${unsure} undecided`,
        ".",
      ),
      unseen > 0 && h("p.chip.warn", `This says nothing of the ${count(unseen, "label")} without a photograph.`),
      h(
        "p.muted",
        "This is a 95% interval for the labels as they stood when the sample was drawn. ",
        unsure > 0 && "It allows for the undecided ones going either way. ",
        "The model has since learned from your replies, so check again to measure the new labels.",
      ),
      h(
        "div.row",
        h("a.button.primary", { href: link(name, "export") }, "Export the labels"),
        h("button", { onclick: begin }, "Check again"),
        replies.length > 0 && undo,
      ),
    );
  }

  load(place, () => get("check", { name }), draw);
  return place;
}
