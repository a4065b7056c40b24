// What the browser keeps: who is answering in this tab, and where they were.

const read = (storage, key, otherwise) => JSON.parse(storage.getItem(`lacq.${key}`)) ?? otherwise;
const write = (storage, key, value) => storage.setItem(`lacq.${key}`, JSON.stringify(value));

/** Lasts as long as the tab. */
export const inTab = {
  get: (key, otherwise) => read(sessionStorage, key, otherwise),
  set: (key, value) => write(sessionStorage, key, value),
};

/** Comes back on a reload and on Back, but not when the screen is opened anew. */
export const inHistory = {
  get: (key, otherwise) => history.state?.[key] ?? otherwise,
  set: (key, value) => history.replaceState({ ...history.state, [key]: value }, ""),
};

/** A new tab starts as whoever was named last, and then keeps its own person. */
export function person() {
  if (!inTab.get("person")) inTab.set("person", localStorage.getItem("lacq.person"));
  return inTab.get("person", null);
}

export const namesUsedHere = () => [...read(localStorage, "names", []), localStorage.getItem("lacq.person")];

export function setPerson(name) {
  write(localStorage, "names", [...new Set(namesUsedHere())]);
  localStorage.setItem("lacq.person", name);
  inTab.set("person", name);
}

/** Tells this browser from another in which the same name was entered. */
export function browserId() {
  if (!read(localStorage, "browser"))
    write(localStorage, "browser", crypto.getRandomValues(new Uint32Array(2)).join(""));
  return read(localStorage, "browser");
}
