import { path } from "../../kit/api.js";
import { fill, h, refresh } from "../../kit/dom.js";
import { count, counted, sentenceCase, when } from "../../kit/format.js";
import { links } from "../../kit/links.js";
import { newest, pager } from "../../kit/paging.js";
import { ask, badge, button, card, table } from "../../kit/widgets.js";
import { askForDestination, KINDS } from "./destination.js";
import { secretShown } from "./tokens.js";

const TONES = { delivered: "good", pending: "info", failed: "bad" };

function stateOf({ problem, stopped_at, not_before }) {
  const waiting = (label, tone, ...why) => [badge(label, tone), h("br"), h("small", why)];
  if (problem) return waiting("Needs its key", "bad", problem);
  if (stopped_at) return waiting("Stopped", "bad", "Its receiver answered 410 Gone at ", when(stopped_at, "UTC"), " UTC. Messages wait.");
  if (not_before) return waiting("Paused", "warn", "Its receiver asked for no messages until ", when(not_before, "UTC"), " UTC.");
  return badge("Active", "good");
}

async function deliveriesCard(view, name, act) {
  const route = path`webhooks/${name}/deliveries`;
  const page = await newest(view, route);
  const row = ({ id, event, stream, alarm, created_at, state, tries, next_try_at, error }) => [
    when(created_at, "UTC"),
    [sentenceCase(event.replace(".", " ")), alarm && [h("br"), h("a", { href: links.alarm(stream, alarm) }, `${stream}, alarm ${alarm}`)]],
    h(".breaks", badge(sentenceCase(state), TONES[state]), " ", error, state === "scheduled" && next_try_at && ["For ", when(next_try_at, "UTC"), " UTC, unless the alarm is acknowledged."]),
    count(tries),
    h(".row.actions", state === "failed" && button("Send again", act(() => view.api.post(`${route}/${id}/redeliver`)), "small")),
  ];
  return card({ title: `Deliveries to ${name}` },
    page.items.length ? table(["Queued (UTC)", "Event", "State", "Tries", ""], page.items.map(row)) : h("p.quiet", "Nothing has been sent yet. A trial shows whether it can be reached."),
    pager(view, page),
  );
}

export async function webhooks(view) {
  const [secret, list, deliveries] = [h(".stack.tight", { hidden: true }), h("div"), h("div")];
  const act = (action) => async () => {
    await action();
    await update();
  };
  const open = (webhook) => view.remember({ webhook, cursor: null });
  const showSecret = (saved) => saved.secret && (fill(secret, secretShown(`the secret that signs the messages to ${saved.name}`, saved.secret)).hidden = false);
  const set = (hook, again) => act(() => askForDestination(view, showSecret, hook, again));

  function trial({ name }) {
    open(name);
    return view.api.post(path`webhooks/${name}/trial`);
  }
  const remove = ({ name }) => ask({ title: `Delete ${name}?`, label: "Delete", danger: true, submit: () => view.api.delete(path`webhooks/${name}`) },
    h("p", "It is told of no more alarms, and what has not yet been delivered is dropped."),
  );
  async function update() {
    const { items } = await view.api.get("webhooks");
    const row = (hook) => [
      h(".breaks", h("strong", hook.name), h("br"), h("small", `${KINDS[hook.kind]}: ${hook.receiver}`), hook.recipients && [h("br"), h("small", `To ${hook.recipients.join(", ")}`)]),
      hook.streams ? hook.streams.join(", ") || "None: its streams were deleted" : "All",
      hook.escalate_after_minutes ? `If not acknowledged in ${counted(hook.escalate_after_minutes, "minute")}` : "At once",
      h("div", stateOf(hook)),
      h(".row", hook.failed > 0 && badge(`${count(hook.failed)} failed`, "bad"), hook.pending > 0 && badge(`${count(hook.pending)} pending`, "info"), !hook.failed && !hook.pending && h("span.quiet", "None")),
      h(".row.actions",
        (hook.problem || hook.stopped_at) && button("Set again", set(hook, true), "small"),
        (hook.stopped_at || hook.not_before) && button("Resume", act(() => view.api.post(path`webhooks/${hook.name}/resume`)), "small"),
        !hook.problem && button("Change", set(hook), "small"),
        button("Deliveries", act(() => open(hook.name)), "small"), button("Send a trial", act(() => trial(hook)), "small"), button("Delete", act(() => remove(hook)), "small"),
      ),
    ];
    refresh(list, items.length ? table(["Webhook", "Streams", "Told", "State", "Undelivered", ""], items.map(row)) : h("p.quiet", "There are none yet. Add the people or the system that should hear of alarms."));
    const chosen = items.find(({ name }) => name === view.query.get("webhook"));
    refresh(deliveries, chosen && (await deliveriesCard(view, chosen.name, act)));
  }
  await update();
  view.every(2, update);
  const about = "Who is told when an alarm is raised, acknowledged, ended or closed: by e-mail, in Slack or Teams, or as a signed message to another system.";
  return [card({ title: "Webhooks", about, actions: button("New webhook", set(), "primary") }, secret, list), deliveries];
}
