// One question at a time, with the class's progress.

import { get, post } from "../api.js";
import { Stopwatch, count, duration, fill, h, keyed, number, percent } from "../dom.js";
import { portrait, tile } from "../picture.js";
import { act, link, load, meter, notice, voices } from "../widgets.js";

const OTHERS = "others";
const MIXES = { auto: "Whatever helps most", rules: "Rules", similarity: "Similarity", objects: "Single objects" };
const KINDS = { precision: "Rule", recall: "Rule", similarity: "Similarity", object: "Object" };

const labelledOf = ({ labelled, is_exact }) => (is_exact ? number(labelled) : `About ${number(labelled)}`);
const range = (interval, show) => (interval ? `${show(interval.low)} to ${show(interval.high)}` : show(null));

export function choices(options, reply) {
  const choice = ({ key, value, hint }) =>
    keyed(".choice", key, () => reply(key), h("b", value), hint && h("small", hint));
  return h("div.choices", { role: "group", ariaLabel: "Your answer" }, options.map(choice));
}

export function questionScreen({ workspace, name, by, signal }) {
  const seat = { name, by, questions: "auto" };
  const stopwatch = new Stopwatch(signal);
  const asking = h("section.asking");
  const progress = h("div.progress");
  const announcer = h("p.unseen", { role: "status" });

  const ask = () => load(asking, () => get("question", seat), draw);

  const send = (path, body) =>
    act(asking, async () => {
      const turn = await post(path, { ...seat, ...body }).catch((error) => {
        if (error.status === 409) ask();
        throw error;
      });
      fill(asking, draw(turn));
      asking.querySelector("h1")?.focus({ preventScroll: true });
      scrollTo(0, 0);
    });

  function askFor(questions) {
    seat.questions = mix.value = questions;
    ask();
  }

  function draw({ question, standing, is_worth_asking }) {
    const undo = keyed(".quiet", "u", () => send("undo", { number: standing.last.number }), "Undo");
    undo.disabled = !standing.last;
    fill(progress, drawProgress(standing));
    fill(announcer, `${labelledOf(standing.estimate)} labelled.`);
    stopwatch.restart();
    if (!question) return drawEnd(undo);
    const reply = (key) => send("answers", { ticket: question.ticket, key, seconds: stopwatch.seconds });
    return [
      !is_worth_asking &&
        h(
          "p.enough",
          h("span", h("b", "Further questions are no longer worth asking."), " They would change few labels."),
          h("a", { href: link(name, "review") }, "Review the labels"),
        ),
      h(
        "div.kicker",
        h(
          "p.eyebrow",
          seat.questions === OTHERS ? "Second opinion" : `${KINDS[question.kind] ?? question.kind} question`,
        ),
        h("small.muted", `${labelledOf(standing.estimate)} labelled · ${range(standing.estimate.precision, percent)} precise`),
      ),
      h("h1.question", { tabIndex: -1 }, question.text),
      h(
        "div.replies",
        choices(question.choices, reply),
        h(
          "div.row",
          keyed(".quiet", "s", () => reply("s"), "Skip"),
          undo,
        ),
      ),
      drawSamples(question),
    ];
  }

  function drawEnd(undo) {
    const review = h("a.button.primary", { href: link(name, "review") }, "Review the labels");
    if (seat.questions !== OTHERS)
      return notice("Nothing is left to ask", "There are no more questions of this kind.", review, undo);
    const back = h("button.primary", { onclick: () => askFor("auto") }, "Back to new questions");
    return notice("No second opinion is needed", "You have answered everything that the others have.", back, undo);
  }

  function drawProgress({ estimate, precision, answers, seconds, awaiting, opinions }) {
    const stat = (label, value, ...more) => h("div.stat", h("dt", label), h("dd", h("b", value), more));
    return [
      h(
        "dl.card.stats",
        stat("Labelled", labelledOf(estimate), h("small", "examples aside")),
        stat("Precision", range(estimate.precision, percent), h("small", "80% interval"), meter(precision)),
        stat("Missed", range(estimate.missed, number), h("small", "80% interval")),
        stat("Answers", number(answers), seconds > 0 && h("small", `in ${duration(seconds)}`)),
      ),
      opinions && h("section.card.last", h("h2.eyebrow", "Your last answer"), h("p", opinions.text), voices(opinions)),
      awaiting > 0 &&
        seat.questions !== OTHERS &&
        h(
          "section.card.last",
          h("p", `Others have answered ${count(awaiting, "question")} that you have not.`),
          h("button", { onclick: () => askFor(OTHERS) }, "Give a second opinion"),
        ),
    ];
  }

  const mixes = Object.keys(MIXES).filter((key) => workspace.questions.includes(key));
  const mix = h(
    "select",
    { onchange: () => askFor(mix.value) },
    mixes.map((value) => h("option", { value }, MIXES[value])),
    h("option", { value: OTHERS }, "What others have answered"),
  );
  ask();
  const more = h("a", { href: `#/new/${encodeURIComponent(name)}` }, "Add examples");
  return h(
    "div.teaching",
    asking,
    h("aside", { ariaLabel: "Progress" }, progress, h("label.field", "Ask me about", mix), more),
    announcer,
  );
}

function drawSamples({ kind, rule, coverage, samples }) {
  if (kind === "object") return samples.flatMap((sample) => sample.pictures.map(portrait));
  const sample = ({ title, pictures }) =>
    h(
      "section.sample",
      h("h2.caption", h("span", title), coverage !== null && h("span", `${pictures.length} of ${number(coverage)}`)),
      h("div.tiles.four", pictures.map(tile)),
    );
  return [h("div.samples", samples.map(sample)), rule && h("p.rule", h("code", rule))];
}
