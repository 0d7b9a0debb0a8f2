import { path } from "../../kit/api.js";
import { copyable } from "../../kit/copying.js";
import { fill, h } from "../../kit/dom.js";
import { when } from "../../kit/format.js";
import { ask, badge, button, card, field, notice, select, table } from "../../kit/widgets.js";
import { allStreams, nameInput } from "../start/streams.js";

const ROLES = {
  viewer: "sees everything, changes nothing",
  engineer: "also handles alarms, streams and models",
  admin: "also manages tokens and webhooks",
  line: "only sends scans to its streams",
};

export const secretShown = (what, secret) => [notice("warn", `Copy ${what} now. It is not shown again.`), copyable(secret, "The secret")];

// Gives the boxes, and a function for the names that are ticked.
export function streamBoxes(streams, legend) {
  const element = h("fieldset.boxes", h("legend", legend), streams.map(({ name }) => field(name, h("input", { type: "checkbox", value: name }))));
  return [element, () => [...element.querySelectorAll(":checked")].map((box) => box.value)];
}

export async function tokens(view) {
  const [secret, list] = [h(".stack.tight", { hidden: true }), h("div")];
  const secrets = new Map(); // of the tokens made on this page

  const showSecrets = () => (fill(secret, [...secrets].map(([name, token]) => secretShown(`the token of ${name}`, token))).hidden = !secrets.size);

  async function create() {
    const [boxes, ticked] = streamBoxes(await allStreams(view), "Its streams");
    boxes.hidden = true;
    async function submit({ name, role }) {
      if (role === "line" && !ticked().length) throw new Error("Choose at least one stream for the line. If there is none, create it first.");
      const made = await view.api.post("tokens", { name, role, streams: role === "line" ? ticked() : null });
      secrets.set(name, made.token);
      showSecrets();
    }
    const role = select({ name: "role", onchange: () => (boxes.hidden = role.value !== "line") }, Object.entries(ROLES).map(([name, words]) => [name, `${name}: ${words}`]));
    await ask({ title: "New token", label: "Create", submit }, field("Name", nameInput({}, "._@"), "Of the person or the line. The audit log shows it."), field("Role", role), boxes);
    await update();
  }
  async function revoke({ name }) {
    let isLastAdmin = false;
    async function submit() {
      await view.api.delete(path`tokens/${name}`).catch((error) => {
        if (error.code !== "last_admin") throw error;
        isLastAdmin = true;
      });
    }
    const text = name === view.holder.name ? "You are signed in with it, and will be signed out." : "Whoever holds it is refused from their next request on.";
    if (!(await ask({ title: `Revoke ${name}?`, label: "Revoke", danger: true, submit }, h("p", `${text} This can't be undone.`)))) return;
    if (isLastAdmin) await revokeLastAdmin(name);
    await update();
  }
  function revokeLastAdmin(name) {
    function submit({ confirm }) {
      if (confirm !== name) throw new Error(`Type ${name} to revoke it, or cancel.`);
      return view.api.delete(path`tokens/${name}`, { confirm });
    }
    return ask({ title: `${name} is the last admin token`, label: "Revoke it anyway", danger: true, submit },
      h("p", "It has not been revoked. Without it, nobody can manage tokens or webhooks until a new one is made on the server's command line. Create another admin token first."),
      field("Type its name to revoke it anyway", h("input", { name: "confirm", required: true, autocomplete: "off" })),
    );
  }
  async function update() {
    const { items } = await view.api.get("tokens");
    for (const { name, revoked_at } of items) if (revoked_at && secrets.delete(name)) showSecrets();
    const row = (token) => [
      h("strong.breaks", token.name), token.role, token.streams?.join(", ") ?? "All", when(token.created_at, "UTC"),
      token.revoked_at ? badge("Revoked") : badge("Valid", "good"),
      h(".row.actions", !token.revoked_at && button("Revoke", () => revoke(token), "small")),
    ];
    fill(list, items.length ? table(["Name", "Role", "Streams", "Made (UTC)", "State", ""], items.map(row)) : h("p.quiet", "There are none yet, besides the one in the service's settings."));
  }
  await update();
  return card({ title: "Tokens", about: "Give each person and each line their own, so that the audit log can tell them apart.", actions: button("New token", create, "primary") }, secret, list);
}
