// Code for the line, with this service's address and the stream's name in it.
import { path, urlOf } from "../../kit/api.js";
import { copyable } from "../../kit/copying.js";
import { fill, h } from "../../kit/dom.js";
import { ask, button, card, field, notice } from "../../kit/widgets.js";
import { nameInput } from "./streams.js";

const SCANS = {
  profile: {
    json: '"x0": 0, "dx": 0.5, "z": [0.02, 0.61, null, 0.58, 0.01]',
    imports: "",
    python: 'scan = OutgoingScan("A17/0042", datetime.now(UTC), z=[0.02, 0.61, None, 0.58, 0.01], dx=0.5',
  },
  surface: {
    json: '"views": [{"kind": "depth", "metres": 0.001, "depth": [[700, 701], [0, 699]],\n             "intrinsics": {"fx": 525, "fy": 525, "cx": 0.5, "cy": 0.5}}]',
    imports: "DepthFrame, Intrinsics, ",
    python: 'frame = DepthFrame([[700, 701], [0, 699]], Intrinsics(525, 525, 0.5, 0.5), metres=0.001)\nscan = OutgoingScan("A17/0042", datetime.now(UTC), views=[frame]',
  },
};

// A scan with the stream's own channels and units. Their JSON is Python too.
function channelScan(channels) {
  const each = (write) => channels.map(([name, { unit, x_unit }]) => write(JSON.stringify(name), Object.entries({ unit, x_unit }).filter(([, given]) => given)));
  const json = each((name, units) => `${name}: {${units.map(([key, unit]) => `"${key}": ${JSON.stringify(unit)}, `).join("")}"z": [0.02, 0.61, null, 0.58]}`);
  const python = each((name, units) => `${name}: Channel([0.02, 0.61, None, 0.58]${units.map(([key, unit]) => `, ${key}=${JSON.stringify(unit)}`).join("")}),`);
  return {
    json: `"dx": 0.5, "channels": {\n    ${json.join(",\n    ")}}`,
    imports: "Channel, ",
    python: `channels = {\n    ${python.join("\n    ")}\n}\nscan = OutgoingScan("A17/0042", datetime.now(UTC), channels=channels, dx=0.5`,
  };
}

// Those of the latest scan, from the JSON header of its binary message.
async function channelsOf(view, { name, kind, scans, part_number_tag }) {
  if (kind !== "profile" || !scans || part_number_tag) return [];
  const reply = await fetch(urlOf(path`streams/${name}/scans/${scans}/message`), { signal: view.signal });
  if (!reply.ok) return [];
  const bytes = await reply.arrayBuffer();
  const header = new Uint8Array(bytes, 8, new DataView(bytes).getUint32(4, true));
  return Object.entries(JSON.parse(new TextDecoder().decode(header)).channels ?? {});
}

// Each is [advice, code].
const waysFor = (url, stream, scan) => ({
  "Watch a folder": [
    "For a scanner that exports files. It sends what is in the folder, and then whatever is added. Give it the reading options that your files need, such as --channels.",
    `varisource send exports/ --watch --stream ${stream} --url ${url}`,
  ],
  curl: [
    "For any language. Put your own readings in: this made-up scan would be stored, or rejected, like any other.",
    `curl -sS ${url}/v1/streams/${stream}/scans \\
  -H "Authorization: Bearer $VARISOURCE_TOKEN" -d '{"scans": [{
  "part_id": "A17/0042", "measured_at": "${new Date().toISOString().slice(0, 19)}Z",
  ${scan.json}}]}'`,
  ],
  Python: [
    "The client installs by itself, with “pip install ./schemas” in a copy of varisource's source. Put your own readings in.",
    `import os
from datetime import UTC, datetime

from varisource_schemas.client import ${scan.imports}HttpSender, OutgoingScan

${scan.python}
with HttpSender("${url}", os.environ["VARISOURCE_TOKEN"], "${stream}") as line:
    for outcome in line.send([scan]):
        print(outcome.status, outcome.rejection or outcome.score)`,
  ],
  Kafka: [
    "For a service that is run with Kafka. Set VARISOURCE_KAFKA_BOOTSTRAP to the brokers; no token is needed. Put your own readings in.",
    `from datetime import UTC, datetime

from varisource_schemas.client import ${scan.imports}KafkaSender, KafkaSettings, OutgoingScan

${scan.python}
with KafkaSender(KafkaSettings(), "${stream}") as line:
    line.send([scan])`,
  ],
});

// A station rejects a scan that doesn't say its part number.
function exampleFor({ kind, part_number_tag: tag }, channels) {
  const [{ json, imports, python }, tags] = [channels.length ? channelScan(channels) : SCANS[kind], `{${JSON.stringify(tag ?? "cavity")}: ${tag ? '"A17"' : 3}}`];
  return { imports, json: `"tags": ${tags}, ${json}`.replaceAll("'", "\\u0027"), python: `${python}${tag ? `, tags=${tags}` : ""})` };
}

// The card's `update` makes its examples follow the stream's latest scan.
export function snippetsCard(view, stream) {
  const waysWith = (channels) => waysFor(new URL(".", location.href).href.slice(0, -1), stream.name, exampleFor(stream, channels));
  let [ways, chosen] = [waysWith([]), null];
  const [shown, token] = [h(".stack.tight"), h(".stack.tight", { hidden: true })];
  const tabs = Object.keys(ways).map((way) => button(way, () => {
    view.remember({ way });
    choose(way);
  }, "small"));
  function choose(way) {
    chosen = way;
    tabs.forEach((tab) => tab.setAttribute("aria-pressed", tab.textContent === way));
    fill(shown, h("p.quiet", ways[way][0]), copyable(ways[way][1], "Code for the line"));
  }
  choose(Object.keys(ways).find((way) => way === view.query.get("way")) ?? "Watch a folder");

  async function submit({ name }) {
    const made = await view.api.post("tokens", { name, role: "line", streams: [stream.name] });
    fill(token, notice("warn", "Copy this now, and run it on the line's computer. The token is not shown again."), copyable(`export VARISOURCE_TOKEN=${made.token}`, "The line's token")).hidden = false;
  }
  const makeToken = () => ask({ title: "A token for the line", label: "Make the token", submit },
    field("Name", nameInput({ value: `${stream.name.slice(0, 59)}-line` }, "._@"), `It can send scans to ${stream.name}, and have them scored.`),
  );
  const about = `The line's token goes in the variable VARISOURCE_TOKEN.${view.may("admin") ? "" : " Ask an admin for one with the role line."}`;
  const element = card({ title: "Connect the line", about, actions: view.may("admin") && button("Make a token for the line", makeToken) }, token, h(".row", tabs), shown);
  async function update() {
    const channels = await channelsOf(view, stream).catch(() => []);
    if (!channels.length) return;
    ways = waysWith(channels);
    choose(chosen);
  }
  update();
  return Object.assign(element, { update });
}
