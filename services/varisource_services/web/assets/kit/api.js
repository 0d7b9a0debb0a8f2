// The public REST API. The browser adds the sign-in cookie.
import { inPlainWords } from "./validation.js";

const SIGNED_OUT = "You were signed out: the sign-in has ended, or its token was revoked.";

// All tabs share the cookie, so each request names the user that this tab shows.
let shownUser = null;
export const actAs = (name) => (shownUser = name);

class ApiError extends Error {
  constructor(status, code, message) {
    super(status === 422 ? inPlainWords(message) : message);
    Object.assign(this, { status, code, asSent: message });
  }
}

// path`streams/${name}/parts/${id}` escapes what is put into it.
export const path = (strings, ...values) => String.raw({ raw: strings }, ...values.map(encodeURIComponent));

// An array repeats its name, and an empty value is left out.
export function withQuery(address, query = {}) {
  const pairs = Object.entries(query).flatMap(([name, given]) => [given].flat().map((value) => [name, value]));
  const text = new URLSearchParams(pairs.filter(([, value]) => value != null && value !== "")).toString();
  return text ? `${address}?${text}` : address;
}

export const urlOf = (route, query) => withQuery(`v1/${route}`, query);

// A body goes as JSON, unless it is a file.
export async function call(method, route, { query, body, headers, signal } = {}) {
  const json = body !== undefined && !(body instanceof Blob);
  const user = shownUser;
  const response = await fetch(urlOf(route, query), {
    method,
    signal,
    body: json ? JSON.stringify(body) : body,
    headers: { "X-Requested-With": "varisource", ...(user && { "X-Signed-In-As": user }), ...(json && { "Content-Type": "application/json" }), ...headers },
  }).catch((error) => {
    throw signal?.aborted ? error : new ApiError(0, "unreachable", "The service doesn't answer. Check that it is running.");
  });
  if (response.ok) return response.status === 204 ? null : response.json();
  const { error } = await response.json().catch(() => ({}));
  const isSignedOut = response.status === 401 && !headers?.Authorization;
  const message = isSignedOut ? SIGNED_OUT : (error?.message ?? `The service answered ${response.status}.`);
  const event = isSignedOut ? "signedout" : error?.code === "other_user" && "otheruser";
  if (event && user === shownUser) dispatchEvent(new CustomEvent(event, { detail: message }));
  throw new ApiError(response.status, error?.code, message);
}

// Reads end with the page that asked for them. Changes go through whatever happens.
export const apiFor = (signal) => ({
  get: (route, query) => call("GET", route, { query, signal }),
  post: (route, body, query) => call("POST", route, { body, query }),
  put: (route, body, query) => call("PUT", route, { body, query }),
  patch: (route, body) => call("PATCH", route, { body }),
  delete: (route, query) => call("DELETE", route, { query }),
  // From the page at `cursor` on, or from the first. Null gives none.
  async all(route, query, cursor) {
    const items = [];
    while (cursor !== null) {
      const page = await this.get(route, { limit: 1000, ...query, cursor });
      items.push(...page.items);
      cursor = page.next;
    }
    return items;
  },
});
