// The dialog that makes or changes a webhook: where its messages go, and when.
import { path } from "../../kit/api.js";
import { fill, h } from "../../kit/dom.js";
import { ask, field, select } from "../../kit/widgets.js";
import { allStreams, nameInput } from "../start/streams.js";
import { streamBoxes } from "./tokens.js";

export const KINDS = { signed: "Another system, as signed JSON", email: "E-mail", slack: "Slack", teams: "Microsoft Teams" };
const SOURCES = { slack: "From Incoming Webhooks, in a Slack app. ", teams: "From a Teams workflow that posts a card when it receives a webhook request. " };
const ENCRYPTIONS = [["smtp+starttls", "STARTTLS (port 587)"], ["smtps", "TLS (port 465)"], ["smtp", "None (port 25)"]];

const input = (name, more) => h("input", { name, autocomplete: "off", ...more });

function addressFields(kind, hook, required) {
  const kept = !required && `Leave it empty to keep ${hook.receiver}`;
  if (kind !== "email") return field("Address", input("url", { type: "url", required, placeholder: "https://" }), kept ? `${kept}.` : `${SOURCES[kind] ?? ""}It may hold credentials, so only its host is shown again.`);
  return [
    h(".columns",
      field("Mail server", input("server", { required, placeholder: "mail.plant.example" }), kept ? `${kept} and its sign-in.` : "Add :port if it is another."),
      field("Encryption", select({ name: "scheme", value: hook?.receiver.split(":")[0] }, ENCRYPTIONS)),
      field("User name", input("user", { placeholder: "If the server asks for one" })),
      field("Password", input("password", { type: "password", autocomplete: "new-password" })),
    ),
    field("From", input("sender", { type: "email", required: true, value: hook?.sender })),
    field("To", input("recipients", { type: "email", multiple: true, required: true, value: hook?.recipients.join(", ") }), "Put commas between addresses."),
  ];
}

function mailServer({ server, scheme, user, password }, hook) {
  if (!server && (user || password || !hook.receiver.startsWith(`${scheme}:`))) throw new Error("To change the encryption or the sign-in, give the mail server again too.");
  const signIn = user || password ? `${encodeURIComponent(user)}:${encodeURIComponent(password)}@` : "";
  return server && `${scheme}://${signIn}${server.trim()}`;
}

// Without `hook`, it makes a new one. With `again`, the address and the secret are replaced.
export async function askForDestination(view, onSaved, hook, again = false) {
  const [boxes, ticked] = streamBoxes(await allStreams(view), "Only these streams; with none ticked, all");
  for (const box of boxes.querySelectorAll("input")) box.checked = Boolean(hook?.streams?.includes(box.value));
  const address = h(".stack");
  const here = (location.origin + location.pathname).replace(/\/$/, "");
  const show = (kind) => fill(address,
    addressFields(kind, hook, !hook || again),
    kind !== "signed" && field("Link to the workbench", input("workbench_url", { type: "url", value: hook ? hook.workbench_url : here }), "As the recipients reach it. Leave it empty for no link."),
  );

  async function submit({ name = hook.name, kind = hook.kind, minutes, ...given }) {
    const byMail = kind === "email";
    const settings = {
      kind,
      url: (byMail ? mailServer(given, hook) : given.url) || undefined,
      ...(byMail && { sender: given.sender, recipients: given.recipients.split(",") }),
      workbench_url: given.workbench_url || null,
      escalate_after_minutes: minutes ? Number(minutes) : null,
      // One whose streams were all deleted must not come to hear of every stream unasked.
      streams: ticked().length ? ticked() : hook?.streams?.length === 0 ? undefined : null,
      new_secret: again,
    };
    onSaved(await view.api.put(path`webhooks/${name}`, settings, hook ? {} : { based_on: 0 }));
  }
  const title = hook ? (again ? `Set ${hook.name} again` : `Change ${hook.name}`) : "New webhook";
  return ask({ title, label: hook ? "Save" : "Create", submit },
    again && hook.kind === "signed" && h("p", "It gets a new secret, which its receiver will need. The messages that wait are then sent."),
    !hook && h(".columns", field("Name", nameInput()), field("Goes to", select({ name: "kind", onchange: ({ target }) => show(target.value) }, Object.entries(KINDS)))),
    show(hook?.kind ?? "signed"),
    field("Escalate after (minutes)", input("minutes", { type: "number", min: 1, max: 10080, value: hook?.escalate_after_minutes }), "It then hears only of alarms that nobody has acknowledged in that time. Leave it empty to tell it of each alarm at once."),
    boxes,
  );
}
