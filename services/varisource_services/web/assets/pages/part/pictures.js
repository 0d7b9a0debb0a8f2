// The scan beside its reconstruction and residual, or as it was sent.
import { coalesced } from "../../kit/coalesced.js";
import { fill, h } from "../../kit/dom.js";
import { plot } from "../../kit/view.js";
import { card, notice, select } from "../../kit/widgets.js";
import { curvesOf, figureOf } from "../shapes/canvas.js";
import { minus, reachOf } from "../shapes/common.js";

export function picturesOf({ view, scan, model, canvas, limits }) {
  const { prepared, raw, spot } = scan;
  const ways = { ...(prepared && { prepared: canvas.drawing ? asMaps : asProfile }), raw: raw.views ? asViews : asCurve };
  const explained = (prepared?.channels?.[0] ?? prepared)?.reconstruction;
  const usual = explained ? "prepared" : "raw";
  const asked = view.query.get("show");
  const body = h(".pictures");
  const menu = select(
    { "aria-label": "Show the scan", value: Object.hasOwn(ways, asked) ? asked : usual, onchange: choose },
    Object.keys(ways).map((way) => [way, way === "raw" ? "As it was sent" : "As the model sees it"]),
  );

  // Each of these gives [title, figure] pairs.
  function asCurve() {
    return [["The scan as it was sent", figureOf("curve", curvesOf(raw).map((curve) => ({ ...curve, raw: true })))]];
  }

  function asProfile() {
    const panels = curvesOf(prepared, model).map((curve) => ({ ...curve, prepared: curve.z, shape: curve.z, typical: curve.cut(canvas.typical), label: "scan" }));
    const [title, each] = explained ? ["The scan, its reconstruction and residual", "partProfile"] : ["The scan against the typical part", "movedProfile"];
    return [[title, figureOf(each, panels, scan.reason ?? "")]];
  }

  // The residual's colours end no sooner than noise would, so that a good part looks pale.
  function asMaps() {
    const deviation = minus(prepared.deviation, canvas.typical);
    const reach = reachOf(deviation);
    const measured = ["The scan, against the typical part", canvas.map(deviation, "deviation", { reach })];
    if (!explained) return [measured];
    const left = { reach: Math.max(reachOf(prepared.residual), 4 * limits.residual, Math.abs(spot?.depth ?? 0)), spot: spot && [spot.x, spot.y, spot.z] };
    return [
      measured,
      ["As the sources explain it", canvas.map(minus(prepared.reconstruction, canvas.typical), "deviation", { reach })],
      ["The residual: what they don't explain", canvas.map(prepared.residual, "residual", left)],
    ];
  }

  async function asViews() {
    const { items } = await view.api.get(view.route(`/scans/${scan.sequence}/pictures`));
    return items.map((each, at) => [`View ${at + 1} (${raw.views[at].shape.join(" × ")})${each.cells ? "" : " has no reading"}`, each.cells && Figures.cloudMap(each)]);
  }

  const show = coalesced(async () => {
    const panels = (await ways[menu.value]()).map(([title, figure]) => ({ title, figure, element: figure && plot(title) }));
    fill(body, panels.map(({ title, element }) => h("figure", raw.views && h("figcaption", title), element)));
    for (const { element, figure } of panels) if (figure) await view.draw(element, figure);
  });

  function choose() {
    view.remember({ show: menu.value === usual ? null : menu.value });
    show().catch((error) => fill(body, notice("bad", error.message)));
  }

  return { element: card({ title: "The scan", actions: prepared && menu }, body), start: show };
}
