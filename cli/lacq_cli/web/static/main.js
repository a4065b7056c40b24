// The frame of the page, and which screen an address shows.

import { get, hooks } from "./api.js";
import { fill, h, sentence } from "./dom.js";
import { dropStrayClick, pressKeyed } from "./keys.js";
import { load, toast } from "./loading.js";
import { person } from "./memory.js";
import { answersScreen } from "./screens/answers.js";
import { checkScreen } from "./screens/check.js";
import { exportScreen } from "./screens/export.js";
import { nameScreen, signIn } from "./screens/gates.js";
import { homeScreen } from "./screens/home.js";
import { questionScreen } from "./screens/question.js";
import { reviewScreen } from "./screens/review.js";
import { rulesScreen } from "./screens/rules.js";
import { startScreen } from "./screens/start.js";
import { link, notice } from "./widgets.js";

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

function route() {
  const [, section, encoded = "", tab] = location.hash.split("/");
  const name = new URLSearchParams(`name=${encoded}`).get("name");
  return { section, name, tab: section === "class" && Object.hasOwn(TABS, tab) ? tab : null };
}

async function show({ renaming = false } = {}) {
  visit.abort();
  visit = new AbortController();
  const { signal } = visit;
  const { section, name, tab } = route();
  const choose = (workspace) => {
    const taught = workspace.classes.find((each) => each.name === name);
    const context = { workspace, name, taught, by: person(), signal, refresh: show };
    if (renaming) return nameScreen(show, { canCancel: true });
    if (!workspace.objects) return emptyScreen();
    if (name && !taught) return goneScreen(name);
    if (tab) return TABS[tab].answers && !context.by ? nameScreen(show) : TABS[tab].screen(context);
    if (section === "new" || !workspace.classes.length) return startScreen(context);
    return section === "export" ? exportScreen(context) : homeScreen(context);
  };
  toast(null);
  document.title = tab ? `${name} · ${TABS[tab].title} · lacq` : "lacq";
  drawBar(tab && name, tab);
  await load(fill(main), () => get("workspace"), choose);
  if (!main.contains(document.activeElement))
    (main.querySelector("[autofocus]") ?? main).focus({ preventScroll: true });
}

const emptyScreen = () =>
  notice("This workspace is empty", [
    "Load a dataset with ",
    h("code", "lacq ingest PATH"),
    ", then reload this page.",
  ]);

const goneScreen = (name) =>
  notice(
    `There is no class “${name}”`,
    "It may have been deleted or renamed.",
    h("a.button.primary", { href: "#/" }, "All classes"),
    h("a.button", { href: "#/new" }, "New class"),
  );

async function leaveIfGone() {
  const { name } = route();
  const workspace = name && (await get("workspace").catch(() => null));
  if (workspace && name === route().name && !workspace.classes.some((each) => each.name === name)) show();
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

hooks.signIn = signIn;
hooks.refused = leaveIfGone;
hooks.unsaved = (reason) =>
  fill(
    document.getElementById("unsaved"),
    reason && h("p", h("b", "Your answer is waiting to be stored. "), sentence(reason), " Keep this tab open."),
  );
addEventListener("hashchange", () => show());
addEventListener("keydown", pressKeyed);
addEventListener("click", dropStrayClick, { capture: true });
show();
