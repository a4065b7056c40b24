// The frame of the page, and which screen an address shows.

import { get } from "./api.js";
import { fill, h, pressKeyed } from "./dom.js";
import { answersScreen } from "./screens/answers.js";
import { checkScreen } from "./screens/check.js";
import { exportScreen } from "./screens/export.js";
import { nameScreen, person, signInScreen } from "./screens/gates.js";
import { homeScreen } from "./screens/home.js";
import { questionScreen } from "./screens/question.js";
import { reviewScreen } from "./screens/review.js";
import { rulesScreen } from "./screens/rules.js";
import { startScreen } from "./screens/start.js";
import { link, load, notice, toast } from "./widgets.js";

const TABS = {
  questions: { title: "Questions", screen: questionScreen, answers: true },
  review: { title: "Review", screen: reviewScreen, answers: true },
  check: { title: "Spot check", screen: checkScreen, answers: true },
  rules: { title: "Rules", screen: rulesScreen },
  answers: { title: "Answers", screen: answersScreen },
  export: { title: "Export", screen: exportScreen },
};

const main = document.getElementById("screen");
let visit = new AbortController();

async function show({ renaming = false } = {}) {
  visit.abort();
  visit = new AbortController();
  const [, section, encoded = "", tab] = location.hash.split("/");
  const name = new URLSearchParams(`name=${encoded}`).get("name");
  const isClass = section === "class" && Object.hasOwn(TABS, tab);
  const { signal } = visit;
  const choose = (workspace) => {
    const context = { workspace, name, by: person(), signal };
    if (!workspace) return signInScreen(show);
    if (renaming) return nameScreen(show);
    if (!workspace.objects)
      return notice("This workspace is empty", [
        "Load a dataset with ",
        h("code", "lacq ingest PATH"),
        ", then reload this page.",
      ]);
    if (section === "new" || (!isClass && !workspace.classes.length)) return startScreen(context);
    if (!isClass) return homeScreen(context);
    return TABS[tab].answers && !context.by ? nameScreen(show) : TABS[tab].screen(context);
  };
  toast(null);
  document.title = isClass ? `${name} · ${TABS[tab].title} · lacq` : "lacq";
  drawBar(isClass && name, tab);
  await load(fill(main), () => get("workspace").catch(unlessSignedOut), choose);
  (main.querySelector(".gate input") ?? main).focus({ preventScroll: true });
}

function unlessSignedOut(error) {
  if (error.status !== 401) throw error;
  return null;
}

function drawBar(name, current) {
  const tab = ([key, { title }]) =>
    h("a", { href: link(name, key), ariaCurrent: key === current ? "page" : null }, title);
  const bar = fill(
    document.getElementById("bar"),
    h(
      "div.crumbs",
      h("a.brand", { href: "#/", title: "All classes" }, h("img", { src: "/static/icon.svg", alt: "" }), "lacq"),
      name && h("strong.name", name),
    ),
    name && h("nav.tabs", { ariaLabel: "This class" }, Object.entries(TABS).map(tab)),
    person() &&
      h(
        "button.quiet.person",
        { title: "Answer under another name", onclick: () => show({ renaming: true }) },
        person(),
      ),
  );
  const tabs = bar.querySelector(".tabs");
  if (tabs) tabs.scrollLeft = tabs.querySelector("[aria-current]").offsetLeft - tabs.clientWidth / 2;
}

addEventListener("hashchange", () => show());
addEventListener("keydown", pressKeyed);
show();
