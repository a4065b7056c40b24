// Putting replies on the screen, and the waiting and failed states on the way.

import { POLL, allSaved, get, pause } from "./api.js";
import { fill, h, sentence } from "./dom.js";
import { notice } from "./widgets.js";

const PATIENCE = 350; // ms before a wait is worth showing
const GLANCE = 250; // ms; a reply that comes sooner was meant for the question before
const SLOWEST_PHOTO = 15000;
const latest = new WeakMap();
let toastTimer;

/** Fill `place` with what `render` makes of a reply. A later call for the same place overrules an earlier one. */
export async function load(place, request, render, { isRetry = false } = {}) {
  const ticket = {};
  const isCurrent = () => latest.get(place) === ticket;
  const retry = () => load(place, request, render, { isRetry: true });
  latest.set(place, ticket);
  place.ariaBusy = true;
  const timer = setTimeout(() => isCurrent() && !isRetry && fill(place, waiting()), PATIENCE);
  try {
    await allSaved();
    const reply = await request();
    clearTimeout(timer);
    if (isCurrent()) await reveal(place, render(reply), isCurrent);
  } catch (error) {
    if (!isCurrent()) return;
    fill(place, failure(error, retry));
    if (error.mayPass) setTimeout(() => isCurrent() && place.isConnected && retry(), POLL);
  } finally {
    clearTimeout(timer);
    if (isCurrent()) place.ariaBusy = false;
  }
}

/** A question appears together with its photographs, and takes no reply until there has been time to see it. */
export async function reveal(place, content, isCurrent = () => true) {
  const parts = fill(h("div"), content);
  const photos = [...parts.querySelectorAll(".judged img")].map((photo) => photo.decode());
  await Promise.race([Promise.allSettled(photos), pause(SLOWEST_PHOTO)]);
  if (!isCurrent()) return;
  const replies = [...parts.querySelectorAll(".reply")];
  for (const button of replies) button.ariaDisabled = true;
  place.replaceChildren(...parts.childNodes);
  place.dispatchEvent(new Event("shown"));
  if (replies.length) await pause(GLANCE);
  for (const button of replies) button.ariaDisabled = null;
}

/** Run an action unless `place` is already busy with one, so that a key never answers a question not yet seen. */
export async function act(place, action) {
  if (place.ariaBusy === "true") return;
  const before = latest.get(place);
  place.ariaBusy = true;
  try {
    toast(null);
    await action();
  } catch (error) {
    toast(error.message);
  } finally {
    if (latest.get(place) === before) place.ariaBusy = false;
  }
}

export function toast(message) {
  const place = document.getElementById("toast");
  fill(place, message && h("p", sentence(message)));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(place), 9000);
}

/** Text that follows the service's slow work for as long as it is on the screen. */
export function activity(text) {
  const element = h("p.muted", text);
  const timer = setInterval(async () => {
    if (!element.isConnected) return clearInterval(timer);
    const now = await get("activity").catch(() => ({}));
    if (now.stage) fill(element, now.total > 1 ? `${now.stage}: ${now.done} of ${now.total}` : `${now.stage}…`);
  }, 600);
  return element;
}

const waiting = () => h("section.notice", { role: "status" }, h("div.spinner"), activity("Working…"));

function failure(error, retry) {
  const text = sentence(error.message);
  const element = error.mayPass
    ? notice("The workspace cannot be used just now", [text, " This page will go on by itself."])
    : notice("That did not work", text, h("button.primary", { onclick: retry }, "Try again"));
  return Object.assign(element, { role: "alert" });
}
