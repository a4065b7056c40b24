// Talking to the service. Every request is safe to repeat, so one that gets no reply is sent again.

const RETRY_DELAYS = [300, 1200];
export const POLL = 1000; // ms between tries while the service or its store is away

/** What the page does when the token is needed, when a request is refused, and while an answer waits to be stored. */
export const hooks = { signIn: null, refused: null, unsaved: null };

export class ApiError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }

  get mayPass() {
    return [0, 502, 503, 504].includes(this.status);
  }
}

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export function address(path, query = {}) {
  const pairs = Object.entries(query).flatMap(([key, value]) => [value ?? []].flat().map((one) => [key, one]));
  return `/api/${path}?${new URLSearchParams(pairs)}`;
}

export const get = (path, query) => send(address(path, query)).then(content);

export const post = (path, body) =>
  send(`/api/${path}`, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  }).then(content);

let saving = Promise.resolve();
let unsaved = 0;

/** Post an answer or an undo. They are sent in the order given, and each is kept until the service can take it. */
export function save(path, body) {
  unsaved += 1;
  const saved = saving.then(() => persist(path, body)).finally(() => ((unsaved -= 1), hooks.unsaved(null)));
  saving = saved.catch(() => {});
  return saved;
}

export const allSaved = () => saving;

addEventListener("beforeunload", (event) => unsaved && event.preventDefault());

async function persist(path, body) {
  for (;;) {
    try {
      return await post(path, body);
    } catch (error) {
      if (!error.mayPass) throw error;
      hooks.unsaved(error.message);
      await pause(POLL);
    }
  }
}

export async function send(url, options, delays = RETRY_DELAYS) {
  const response = await fetch(url, options).catch(() => null);
  if (!response && delays.length) {
    await pause(delays[0]);
    return send(url, options, delays.slice(1));
  }
  if (!response) throw new ApiError(0, "the service does not answer; is `lacq serve` still running?");
  if (response.ok) return response;
  if (response.status === 401 && url !== "/api/sign-in") {
    await hooks.signIn();
    return send(url, options);
  }
  const { detail } = await response.json().catch(() => ({}));
  if (response.status === 400 && !url.startsWith("/api/workspace")) hooks.refused();
  throw new ApiError(response.status, detail ?? `the service failed (${response.status}); its terminal says why`);
}

const content = (response) => (response.status === 204 ? null : response.json());
