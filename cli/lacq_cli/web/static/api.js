// Talking to the service. Every request is safe to repeat, so one that gets no reply is sent again.

const RETRY_DELAYS = [300, 1200];

export class ApiError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export function address(path, query = {}) {
  const pairs = Object.entries(query).flatMap(([key, value]) => [value].flat().map((one) => [key, one]));
  return `/api/${path}?${new URLSearchParams(pairs)}`;
}

export const get = (path, query) => send(address(path, query)).then(content);

export const post = (path, body) =>
  send(`/api/${path}`, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  }).then(content);

export async function send(url, options, delays = RETRY_DELAYS) {
  const response = await fetch(url, options).catch(() => null);
  if (!response && delays.length) {
    await new Promise((resolve) => setTimeout(resolve, delays[0]));
    return send(url, options, delays.slice(1));
  }
  if (!response) throw new ApiError(0, "the service does not answer; is `lacq serve` still running?");
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({}));
  throw new ApiError(response.status, detail ?? `the service failed (${response.status}); its terminal says why`);
}

const content = (response) => (response.status === 204 ? null : response.json());
