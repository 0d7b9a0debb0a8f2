// Signing in and out. The token goes to the service once, for a session whose cookie scripts can't read.
import { call } from "./kit/api.js";
import { h } from "./kit/dom.js";
import { field, form, notice } from "./kit/widgets.js";

const HINT = "varisource.signed-in"; // spares a request that is sure to be refused

async function signIn(token) {
  if (/[^ -~]/.test(token)) throw new Error("That is no token: it holds characters that tokens don't have.");
  const holder = await call("POST", "session", { headers: { Authorization: `Bearer ${token}` } });
  localStorage.setItem(HINT, "yes");
  return holder;
}

export const forget = () => localStorage.removeItem(HINT);

export async function signOut() {
  await call("DELETE", "session");
  dispatchEvent(new Event("signedout"));
}

// A link may sign in, as /#token=TOKEN. Browsers send nothing after the # to any server.
export const linkToken = () => /^#token=(.+)/.exec(location.hash)?.[1];

export async function currentHolder() {
  const token = linkToken();
  if (token) {
    history.replaceState(null, "", "#/");
    return signIn(decodeURIComponent(token));
  }
  return localStorage.getItem(HINT) ? call("GET", "whoami") : null;
}

export function signInForm(problem, signedIn, beside) {
  const token = h("input", { name: "token", type: "password", required: true, autofocus: true, autocomplete: "current-password" });
  return h("section.card.sign-in",
    form({ label: "Sign in", beside, submit: async (values) => signedIn(await signIn(values.token.trim())) },
      h("h1", "Sign in"),
      problem && notice("warn", problem),
      field("Token", token, "Ask an admin for one. The first admin token is printed when the service first starts."),
    ),
  );
}
