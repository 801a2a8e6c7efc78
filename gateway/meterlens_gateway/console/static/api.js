// Calls to the public API: with the key that the user gave, which lasts as long as the tab, or in their session.

const WIDER_SCOPES = {
  "consent:write": "records:write",
  "forecasts:write": "records:write",
  "feedback:write": "offers:write",
};

export const session = {
  get key() {
    return sessionStorage.getItem("key");
  },
  start: (key) => sessionStorage.setItem("key", key),
  /** Goes to the sign-in page, which shows the reason and then leads back here. */
  end(reason) {
    sessionStorage.removeItem("key");
    sessionStorage.setItem("ended", reason);
    location.reload();
  },
  caller: null,
  may: (scope) => Boolean(session.caller?.scopes.some((held) => ["admin", scope, WIDER_SCOPES[scope]].includes(held))),
};

const credentials = () => (session.key ? { Authorization: `Bearer ${session.key}` } : { "X-Meterlens-Console": "1" });

export class Problem extends Error {
  constructor(fields) {
    super(fields.detail);
    Object.assign(this, fields);
  }
}

/** A template tag that keeps each value within its own segment of the path. */
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

function address(route, query = {}) {
  const pairs = Object.entries(query).flatMap(([name, value]) => [value].flat().map((one) => [name, one]));
  const search = String(new URLSearchParams(pairs.filter(([, value]) => value != null && value !== "")));
  return `.${route}${search && "?"}${search}`;
}

const UNREACHABLE = { code: "unreachable", detail: "Meterlens does not answer. Check that it is running." };

export async function request(method, route, { query, body, headers, signal } = {}) {
  const isJson = body && !(body instanceof Blob);
  const reply = await fetch(address(route, query), {
    method,
    signal,
    cache: "no-store",
    body: isJson ? JSON.stringify(body) : body,
    headers: {
      ...credentials(),
      ...(isJson && { "Content-Type": "application/json" }),
      ...headers,
    },
  }).catch(() => Promise.reject(new Problem(UNREACHABLE)));
  if (reply.ok) return reply;
  const problem = new Problem(await reply.json().catch(() => UNREACHABLE));
  if (reply.status === 401 && session.caller) session.end(problem.message);
  throw problem;
}

export async function call(method, route, options) {
  const reply = await request(method, route, options);
  return reply.status === 204 ? null : reply.json();
}

export const get = (route, query) => call("GET", route, { query });

/** Saves a route's reply as a file. A plain link could not carry the credentials. */
export async function download(fileName, route, { method = "GET", ...options } = {}) {
  const href = URL.createObjectURL(await (await request(method, route, options)).blob());
  Object.assign(document.createElement("a"), { href, download: fileName }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export async function everyItem(route, query) {
  const items = [];
  for (let cursor = ""; cursor != null;) {
    const page = await get(route, { ...query, cursor });
    items.push(...page.items);
    cursor = page.next_cursor;
  }
  return items;
}

/** By XMLHttpRequest, since `fetch` cannot tell how much of a body has gone. */
export function upload(route, query, file, onProgress = () => {}) {
  return new Promise((resolve, reject) => {
    const sending = Object.assign(new XMLHttpRequest(), { responseType: "json" });
    sending.open("POST", address(route, query));
    for (const header of Object.entries(credentials())) sending.setRequestHeader(...header);
    sending.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    sending.onerror = () => reject(new Problem(UNREACHABLE));
    sending.onload = () =>
      sending.status < 300 ? resolve(sending.response) : reject(new Problem(sending.response ?? UNREACHABLE));
    sending.send(file);
  });
}

const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
export const isUnfinished = (job) => job.status === "queued" || job.status === "running";

export async function jobResult(job, onProgress = () => {}) {
  for (let wait = 60; isUnfinished(job); wait = Math.min(1.4 * wait, 800)) {
    onProgress(job);
    await pause(wait);
    job = await get(path`/v1/jobs/${job.id}`);
  }
  if (job.status === "succeeded") return job.result;
  throw new Problem(job.error ?? { code: "cancelled", detail: "The job was cancelled." });
}

/** Calls `onNews` for each burst of events, and on each connection, since events may have been missed meanwhile. */
export async function followStream(route, query, signal, onNews, onConnected) {
  while (!signal.aborted) {
    try {
      const reader = (await request("GET", route, { query, signal })).body
        .pipeThrough(new TextDecoderStream())
        .getReader();
      onConnected(true);
      onNews();
      for (let piece = await reader.read(); !piece.done; piece = await reader.read()) {
        const isHeartbeat = /^(:.*\n+)+$/.test(piece.value);
        if (!isHeartbeat) onNews();
      }
    } catch {
      // Shown as not connected, and tried again.
    }
    onConnected(false);
    await pause(2000);
  }
}
