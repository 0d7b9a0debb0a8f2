// Tokens, webhooks and the audit log. An engineer may see the log alone.
import { h } from "../kit/dom.js";
import { links } from "../kit/links.js";
import { empty, heading } from "../kit/widgets.js";
import { audit } from "./admin/audit.js";
import { tokens } from "./admin/tokens.js";
import { webhooks } from "./admin/webhooks.js";

const SECTIONS = [
  ["tokens", "Tokens", "admin", tokens],
  ["webhooks", "Webhooks", "admin", webhooks],
  ["audit", "Audit log", "engineer", audit],
];

export default async function (view) {
  const allowed = SECTIONS.filter(([, , role]) => view.may(role));
  if (!allowed.length) return view.show(empty("This needs an admin's token", "Ask an admin to make the change for you."));
  const [shown, , , section] = allowed.find(([name]) => name === view.query.get("show")) ?? allowed[0];
  const tabs = allowed.map(([show, label]) => h("a.button", { href: links.admin({ show }), "aria-current": show === shown ? "page" : null }, label));
  view.show(heading("Admin", { actions: allowed.length > 1 && h("nav.row.sections", { "aria-label": "Admin" }, tabs) }), await section(view));
}
