// Finds the page for the address, and puts the navigation around it.
import { fill, h } from "./kit/dom.js";
import { links } from "./kit/links.js";
import { View } from "./kit/view.js";
import { button, empty } from "./kit/widgets.js";
import { currentHolder, forget, linkToken, signInForm, signOut } from "./session.js";

const STREAM = "/streams/(?<stream>[A-Za-z0-9][\\w.-]*)";
// The address, the file in pages/, and the entry of the navigation that it lies under.
const PAGES = [
  ["/?", "plant", "Plant"],
  ["/alarms", "alarms", "Alarms"],
  ["/start", "start", "New stream"],
  ["/rejections", "rejections", "Rejections"],
  ["/admin", "admin", "Admin"],
  [STREAM, "stream", "Charts"],
  [`${STREAM}/sources`, "sources", "Sources"],
  [`${STREAM}/parts`, "parts", "Parts"],
  [`${STREAM}/parts/(?<sequence>\\d+)`, "part", "Parts"],
  [`${STREAM}/alarms`, "alarms", "Alarms"],
  [`${STREAM}/alarms/(?<alarm>\\d+)`, "alarm", "Alarms"],
  [`${STREAM}/capability`, "capability", "Capability"],
  [`${STREAM}/models`, "models", "Models"],
  [`${STREAM}/settings`, "settings", "Settings"],
];
const TABS = {
  Charts: links.stream,
  Sources: links.sources,
  Alarms: links.streamAlarms,
  Parts: links.parts,
  Capability: links.capability,
  Models: links.models,
  Settings: links.settings,
};

const [top, page] = ["top", "page"].map((id) => document.getElementById(id));
let holder = null;
let view = null;

function navigation(current) {
  const stream = view?.params.stream;
  const link = (label, href, here) => h("a", { href, "aria-current": here && label === current ? "page" : null }, label);
  const brand = h("a.brand", { href: links.plant() }, h("img", { src: "assets/logo.svg", alt: "", width: 26 }), "varisource");
  const main = holder && [
    h("nav", { "aria-label": "Main" },
      link("Plant", links.plant(), true),
      link("Alarms", links.alarms(), !stream),
      link("Rejections", links.rejections(), true),
      view.may("engineer") && link("New stream", links.start(), true),
      view.may("admin") && link("Admin", links.admin(), true),
    ),
    h("span.who", holder.name === holder.role ? holder.name : `${holder.name} · ${holder.role}`),
    button("Sign out", signOut),
  ];
  const tabs = stream && Object.entries(TABS).map(([label, to]) => link(label, to(stream), true));
  fill(top, h(".bar", h("div", brand, main)), tabs && h(".tabs", h("div", h("strong", stream), h("nav", { "aria-label": "Stream" }, tabs))));
}

function leave() {
  view?.leave();
  view = null;
  document.querySelectorAll("dialog").forEach((dialog) => dialog.close());
  document.getElementById("offline").hidden = true;
}

async function open() {
  if (linkToken()) return begin();
  if (!holder) return;
  leave();
  const [address, query] = location.hash.slice(1).split(/\?(.*)/s);
  const [match, name, entry] = PAGES.map(([pattern, ...rest]) => [new RegExp(`^${pattern}$`).exec(address), ...rest]).find(([found]) => found) ?? [];
  const own = (view = new View(holder, { ...match?.groups }, new URLSearchParams(query)));
  document.title = [entry, own.params.stream, "varisource"].filter(Boolean).join(" · ");
  navigation(entry);
  fill(page, own.root).focus({ preventScroll: true });
  const home = h("a.button", { href: links.plant() }, "Go to the plant");
  if (!match) return own.show(empty("There is no such page", "Check the address, or start from the plant.", home));
  try {
    await (await import(`./pages/${name}.js`)).default(own);
  } catch (error) {
    if (own.signal.aborted) return;
    if (error.status === undefined) console.error(error);
    const again = button("Try again", () => own.reload(), "primary");
    own.show(empty(error.status === 404 ? "Not found" : "This page could not be shown", error.message, again, home));
  }
}

function askToSignIn(problem) {
  holder = null;
  leave();
  navigation();
  document.title = "Sign in · varisource";
  fill(page, signInForm(problem, enter)).querySelector("input").focus();
}

function enter(found) {
  holder = found;
  return holder ? open() : askToSignIn();
}

const begin = () => currentHolder().then(enter, (error) => askToSignIn(error.message));

addEventListener("hashchange", open);
addEventListener("signedout", () => {
  forget();
  askToSignIn();
});
begin();
