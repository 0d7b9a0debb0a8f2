// A verdict in words, and a curve against its windows and envelopes.
import { h } from "../../kit/dom.js";
import { badge } from "../../kit/widgets.js";
import { curvesOf } from "../shapes/canvas.js";

export const VERDICTS = { pass: ["pass", "good"], fail: ["fail", "bad"], none: ["no verdict", "warn"] };
export const FLAG_RULE = "(flag)";
export const verdictOf = ({ verdict }) => badge(...VERDICTS[verdict]);
export const reasonsOf = ({ verdict_reasons: reasons }) => reasons.map(({ message }) => h("small.reason", message));

const outlinesOf = ({ span, low, high, lower, upper }) => (span ? [low, high].map((z) => z != null && span.map((x) => [x, z])) : [lower, upper]).filter(Boolean);

// A [title, figure] pair for each curve of `shape` that has a window or an envelope among `named`.
export function boundedCurves(shape, label, named) {
  const { BLUE, ORANGE, AMBER, PINK, GREEN } = Figures.COLOURS;
  return curvesOf(shape).flatMap((curve) => {
    const own = named.filter(([, each]) => outlinesOf(each).length && each.channel?.toLowerCase() === curve.name?.toLowerCase());
    if (!own.length) return [];
    const limits = own.flatMap(([name, each], at) => outlinesOf(each).map((points, side) => ({
      x: points.map(([x]) => x), y: points.map(([, z]) => z), name: Figures.plain(name), legendgroup: name, showlegend: side === 0,
      mode: "lines", line: { color: [ORANGE, GREEN, PINK, AMBER][at % 4], width: 2, dash: each.span ? "solid" : "dot" },
    })));
    const { layout } = Figures.curve({ ...curve, raw: true });
    if (curve.name) layout.yaxis.title.text = Figures.plain(curve.unit ? `${curve.name} (${curve.unit})` : curve.name);
    const data = [{ x: curve.x, y: curve.z, name: label, mode: "lines", line: { color: BLUE } }, ...limits];
    return [[`The ${label} against ${own.map(([name]) => name).join(", ")}`, { data, layout: { ...layout, showlegend: true } }]];
  });
}
