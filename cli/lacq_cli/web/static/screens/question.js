// One question or one grid at a time, with the class's progress.

import { get, save } from "../api.js";
import { chart } from "../chart.js";
import { Stopwatch, count, duration, fill, h, number } from "../dom.js";
import { keyed } from "../keys.js";
import { act, load, reveal } from "../loading.js";
import { inHistory, inTab } from "../memory.js";
import { tile } from "../picture.js";
import { choices, link, notice } from "../widgets.js";
import { drawGrid } from "./grid.js";
import { drawAdvice, drawLast, drawStanding, summary } from "./progress.js";

const OTHERS = "others";
const MIXES = { auto: "Whatever helps most", objects: "Objects, in grids", rules: "Rules", similarity: "Similarity" };
const KINDS = { precision: "Rule", recall: "Rule", similarity: "Similarity", grid: "Grid" };

export function questionScreen({ name, taught, by, signal }) {
  const mixes = [...Object.keys(MIXES).filter((key) => taught.questions.includes(key)), OTHERS];
  const chosen = inTab.get(`questions.${name}`);
  const seat = { name, by, questions: mixes.includes(chosen) ? chosen : "auto", grids: true };
  const asking = h("section.asking");
  const stopwatch = new Stopwatch(asking, signal);
  const [progress, picture] = [h("div.progress"), h("div.plot")];
  const announcer = h("p.unseen", { role: "status" });
  let asked = 0; // so that a slow reply cannot replace the question of a kind that was chosen since

  const ask = () => ((asked += 1), load(asking, () => get("question", seat), draw));

  const send = (path, body) =>
    act(asking, async () => {
      const mine = (asked += 1);
      const isCurrent = () => mine === asked && !signal.aborted;
      const turn = await save(path, { ...seat, ...body }).catch((error) => {
        if (error.status === 409) ask();
        throw error;
      });
      if (!isCurrent()) return;
      inHistory.set("grid", null);
      await reveal(asking, draw(turn), isCurrent);
    });

  function askFor(questions) {
    seat.questions = mix.value = questions;
    inTab.set(`questions.${name}`, questions);
    ask();
  }

  asking.addEventListener("shown", () => {
    if (!mix.matches(":focus") || !isChoosingByKey)
      (asking.querySelector(".grid .tile") ?? asking.querySelector("h1"))?.focus({ preventScroll: true });
    scrollTo(0, 0);
    const mine = asked;
    get("progress", { name }).then(
      (points) => mine === asked && fill(picture, chart(points)),
      () => fill(picture),
    );
  });

  function draw({ question, standing, is_worth_asking }) {
    const undo = keyed(".quiet", "u", () => send("undo", { number: standing.last.number }), "Undo");
    undo.disabled = !standing.last;
    fill(
      progress,
      question && !is_worth_asking && drawAdvice(name),
      drawStanding(standing, picture),
      drawLast(standing),
      standing.awaiting > 0 && seat.questions !== OTHERS && drawInvitation(standing.awaiting),
    );
    fill(announcer, `${summary(standing)}.`);
    if (!question) return drawEnd(undo);
    const reply = (key) => send("answers", { ticket: question.ticket, key, seconds: stopwatch.seconds });
    const kind = seat.questions === OTHERS ? "Second opinion" : `${KINDS[question.kind] ?? question.kind} question`;
    const cost = `Chosen as if it takes ${duration(question.seconds)}${question.kind === "grid" ? ", an assumed cost" : ""}`;
    const skip = keyed(".quiet.reply", "s", () => reply("s"), "Skip");
    return [
      h("div.kicker", h("p.eyebrow", kind), h("small.muted.cost", cost), h("small.muted.brief", summary(standing))),
      h(question.kind === "grid" ? "h1.question.short" : "h1.question", { tabIndex: -1 }, question.text),
      question.kind === "grid"
        ? drawGrid(question, reply, undo)
        : [h("div.replies", choices(question.choices, reply), h("div.row", skip, undo)), drawSamples(question)],
    ];
  }

  function drawEnd(undo) {
    const review = h("a.button.primary", { href: link(name, "review") }, "Review the labels");
    if (seat.questions !== OTHERS)
      return notice("Nothing is left to ask", "There are no more questions of this kind.", review, undo);
    const back = h("button.primary", { onclick: () => askFor("auto") }, "Back to new questions");
    return notice("No second opinion is needed", "You have answered everything that the others have.", back, undo);
  }

  const drawInvitation = (awaiting) =>
    h(
      "section.card.last",
      h("p", `Others have answered ${count(awaiting, "question")} that you have not.`),
      h("button", { onclick: () => askFor(OTHERS) }, "Give a second opinion"),
    );

  let isChoosingByKey = false; // each key moves the list, so the focus must stay there
  const mix = h(
    "select",
    {
      onchange: () => askFor(mix.value),
      onkeydown: () => (isChoosingByKey = true),
      onpointerdown: () => (isChoosingByKey = false),
    },
    mixes.map((value) =>
      h("option", { value, selected: value === seat.questions }, MIXES[value] ?? "What others have answered"),
    ),
  );
  ask();
  const more = h("a", { href: `#/new/${encodeURIComponent(name)}` }, "Add examples");
  return h(
    "div.teaching",
    asking,
    h("aside", { ariaLabel: "Progress" }, h("label.field", "Ask me about", mix), progress, more),
    announcer,
  );
}

function drawSamples({ rule, samples }) {
  const sample = ({ title, total, pictures }) =>
    h(
      "section.sample",
      h("h2.caption", h("span", title), h("span", `${pictures.length} of ${number(total)}`)),
      h("div.tiles.four", pictures.map(tile)),
    );
  return [h("div.samples", samples.map(sample)), rule && h("p.rule", h("code", rule))];
}
