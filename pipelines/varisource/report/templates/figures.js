// Every figure, as a pure function from plain data to Plotly's { data, layout }.
// Charts, drivers and capability have the shapes of the REST replies. Any text may be a user's.
globalThis.Figures = (() => {
  // Okabe and Ito's colours, which stay apart for colour-blind readers. Marks differ in shape too.
  const BLUE = "#0072b2", ORANGE = "#d55e00", AMBER = "#e69f00", GREEN = "#009e73", PINK = "#cc79a7";
  const GREY = "#9aa5b1", INK = "#1f2933", DROPOUT = "#6b7580", OUT = "#ff1fa0", CLEAR = "rgba(0,0,0,0)";
  const DIVERGING = [[0, "#053061"], [0.25, "#4393c3"], [0.5, "#f0f0f0"], [0.75, "#e08214"], [1, "#7f3b08"]];
  const FONT = { family: "system-ui, sans-serif", size: 12, color: INK };
  const MOST_LABELS = 8;
  const RULES = {
    beyond_limit: "beyond a limit",
    "2_of_3": "2 of 3 beyond 2σ",
    "4_of_5": "4 of 5 beyond 1σ",
    "8_on_one_side": "8 in a row on one side",
    "9_on_one_side": "9 in a row on one side",
    "6_in_a_trend": "6 in a row rising or falling",
    "14_alternating": "14 in a row alternating",
    "15_near_centre": "15 in a row within 1σ",
    "8_away_from_centre": "8 in a row beyond 1σ",
  };

  // Plotly reads markup, links included, in every title, legend, tick and hover text.
  const plain = (text) => String(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
  const titled = (name, unit) => (unit ? `${name} (${unit})` : name);
  const known = Number.isFinite;
  const short = (value) => (known(value) ? value.toLocaleString("en", { maximumSignificantDigits: 4 }) : "no value");
  const pluck = (items, key) => items.map((item) => item[key]);
  const extent = (values) =>
    values.reduce(([low, high], v) => (known(v) ? [Math.min(low, v), Math.max(high, v)] : [low, high]), [Infinity, -Infinity]);

  const axis = (title, more) => ({ title: { text: plain(title) }, gridcolor: "#eef1f4", zeroline: false, automargin: true, exponentformat: "none", ...more });
  const layoutOf = (x, y, more) => ({
    xaxis: axis(x),
    yaxis: axis(y),
    margin: { l: 56, r: 12, t: 28, b: 40 },
    font: { ...FONT },
    showlegend: true,
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
    hovermode: "closest",
    ...more,
  });
  const line = (x, y, name, color, style, more) => ({ x, y, name: plain(name), mode: "lines", line: { color, ...style }, ...more });
  const markers = (x, y, name, marker, more) => ({ x, y, name: plain(name), mode: "markers", marker, ...more });

  // ---- Charts over time

  const PART = { color: BLUE, size: 4, symbol: "circle" };
  const SIGNAL = { color: ORANGE, size: 6, symbol: "diamond" };
  const hover = (point, ...more) =>
    [point.part_id, point.measured_at?.replace("T", " "), short(point.value), ...more].filter(Boolean).map(plain).join("<br>");

  // A value far off the scale is drawn at its edge, as a triangle, so that it can't flatten the rest.
  function dots(points, name, style, [bottom, top], text = (point) => hover(point)) {
    const symbols = points.map(({ value }) => (value > top ? "triangle-up" : value < bottom ? "triangle-down" : style.symbol));
    const symbol = symbols.every((each) => each === style.symbol) ? style.symbol : symbols;
    const y = points.map(({ value }) => Math.min(Math.max(value, bottom), top));
    const more = { text: points.map(text), hoverinfo: "text", cliponaxis: false, customdata: pluck(points, "sequence") };
    return markers(pluck(points, "sequence"), y, name, { opacity: 0.75, ...style, symbol }, more);
  }

  // A process that has moved as a whole stays on the scale.
  function scaleOf(low, high, values) {
    const sorted = values.filter(known).sort((a, b) => a - b);
    const bulk = [0.05, 0.95].map((share) => sorted[Math.round(share * (sorted.length - 1))]);
    const [bottom, top] = extent([low ?? 0, high, ...bulk]);
    const reach = Math.max(2 * (high - (low ?? 0)), 0.3 * (top - bottom));
    return known(reach) ? [bottom - reach, top + reach] : [-Infinity, Infinity];
  }

  // `spans` are { first, last, label, faint }, in sequence numbers, with no `last` while they go on.
  // `events` are { sequence, kind, note }.
  function overTime(data, layout, points, { spans = [], events = [] }) {
    const [first, last] = extent(pluck(points, "sequence"));
    if (first > last) return { data, layout };
    const [left, right] = [first - 0.5 - 0.005 * (last - first), last + 0.5 + 0.005 * (last - first)];
    const tall = { xref: "x", yref: "paper", y0: 0, y1: 1, layer: "below" };
    const note = { xref: "x", yref: "paper", showarrow: false, xanchor: "left", font: { size: 11 } };
    const seen = spans.filter((span) => span.first <= last && (span.last ?? last) >= first);
    const logged = events.filter(({ sequence }) => known(sequence) && sequence >= first && sequence <= last);
    layout.xaxis.range = [left, right];
    layout.shapes = [
      ...[...seen.filter((span) => span.faint), ...seen.filter((span) => !span.faint)].map((span) => ({
        ...tall, type: "rect", x0: Math.max(span.first - 0.5, left), x1: Math.min((span.last ?? last) + 0.5, right),
        fillcolor: span.faint ? "#eff1f3" : "#faeccc", line: { width: 0 },
      })),
      ...logged.map(({ sequence }) => ({ ...tall, type: "line", x0: sequence - 0.5, x1: sequence - 0.5, line: { color: GREEN, width: 1.5, dash: "dot" } })),
    ];
    const named = seen.filter((span) => span.label && !span.faint);
    layout.annotations = [
      ...(named.length > MOST_LABELS ? [] : named).map((span) => ({ ...note, x: Math.max(span.first, first), y: 1, yanchor: "top", text: plain(span.label) })),
      ...logged.map((event) => {
        const kind = plain(event.kind.replaceAll("_", " "));
        const hovertext = event.note ? `${kind}: ${plain(event.note)}` : kind;
        const label = logged.length > MOST_LABELS / 2 ? { text: "▲", xanchor: "center" } : { text: kind };
        return { ...note, x: event.sequence - 0.5, y: 0, yanchor: "bottom", hovertext, ...label };
      }),
    ];
    return { data: data.filter((trace) => trace.x.length), layout };
  }

  // A limit at `level`, from one scan to another. It steps to a point's own `limit`, such as the wider
  // one of a scan with dropouts, wherever the value lies above either. `top` is the chart's edge.
  function limitLine([first, last], level, points, top) {
    const steps = points
      .filter(({ sequence, value, limit }) => sequence >= first && sequence <= last && known(limit) && value > Math.min(limit, level))
      .flatMap(({ sequence, limit }) => [[sequence - 0.5, level], [sequence - 0.5, limit], [sequence + 0.5, limit], [sequence + 0.5, level]]);
    const corners = [[first - 0.5, level], ...steps, [last + 0.5, level]];
    return { x: corners.map(([x]) => x), y: corners.map(([, y]) => Math.min(y, top)) };
  }

  // Sources flag a part only together, through T², so their two-sided bounds must not look like limits.
  const boundsOf = (low) => (known(low) ? { name: "usual range", color: DROPOUT, dash: "dot" } : { name: "limit", color: INK, dash: "solid" });
  const ownLimit = (limit) => known(limit) && `its own limit: ${short(limit)}`;

  // Each part beside the limit that flags it, or a source's usual range. With a `group` { tag, value },
  // parts are coloured by whether their own `group` is that value.
  // `thinned` points are the extremes of each stretch.
  function controlChart({ chart, title, unit, group, thinned, ...context }) {
    const { points, low, high, centre } = chart;
    const scored = points.filter(({ value }) => known(value));
    const scale = scaleOf(low, high, pluck(scored, "value"));
    const kinds = group
      ? [[`other ${group.tag}`, { ...PART, color: GREY }], [`${group.tag} ${group.value}`, { color: PINK, size: 7, symbol: "square", opacity: 0.95 }]]
      : [["part", PART], ["flagged part", SIGNAL]];
    const kindOf = (point) => Number(group ? String(point.group) === String(group.value) : point.flag);
    const text = (point) => hover(point, ownLimit(point.limit), group && point.group != null && `${group.tag} ${point.group}`, point.flag && "flagged");
    const data = kinds.map(([name, style], kind) => dots(scored.filter((point) => kindOf(point) === kind), name, style, scale, text));
    if (thinned) {
      // With nothing between them, the extremes would look like two populations.
      const { x, y } = dots(scored.filter(({ flag }) => !flag), "", PART, scale, () => "");
      data.unshift(line(x, y, "parts between", "#8fc1dd", { width: 2 }, { hoverinfo: "skip" }));
    }

    const ends = extent(pluck(points, "sequence"));
    const level = (at, { name, color, dash }, showlegend, own = []) => {
      const { x, y } = limitLine(ends, at, own, scale[1]);
      return known(at) && points.length > 0 && line(x, y, name, color, { width: 1, dash }, { showlegend, hoverinfo: "y+name" });
    };
    data.push(...[level(high, boundsOf(low), true, scored), level(low, boundsOf(low), false), level(centre, { name: "centre", color: GREY, dash: "solid" }, false)].filter(Boolean));

    const unscored = points.filter(({ value, flag }) => flag && !known(value));
    const floor = Math.max(extent([low ?? 0, ...pluck(scored, "value")])[0], scale[0]);
    const cross = { color: INK, size: 6, symbol: "x-thin-open" };
    data.push(markers(pluck(unscored, "sequence"), unscored.map(() => floor), "not scored", cross, { text: unscored.map(text), hoverinfo: "text", cliponaxis: false }));

    const layout = layoutOf("scan number", titled(title, unit));
    layout.yaxis.rangemode = "tozero";
    return overTime(data, layout, points, context);
  }

  // A panel for each trace, with its own limits and the points that break a rule.
  function textbookChart({ chart, unit, ...context }) {
    const layout = layoutOf("scan number", "");
    const count = chart.traces.length;
    const units = chart.type === "cusum" ? "σ" : ["t2", "mewma"].includes(chart.type) ? "" : { linear: unit, log: "log", cube_root: "cube root" }[chart.scale];
    const data = chart.traces.flatMap(({ name, points }, panel) => {
      const suffix = panel ? panel + 1 : "";
      const top = 1 - panel / count;
      layout[`yaxis${suffix}`] = axis(titled(name === "ewma" || name === "mewma" ? name.toUpperCase() : name, units), { domain: [top - 1 / count + (panel < count - 1 ? 0.07 : 0), top] });
      layout.xaxis.anchor = `y${suffix}`;

      const drawn = points.filter(({ value }) => known(value));
      const [low, high] = [extent(pluck(drawn, "low"))[0], extent(pluck(drawn, "high"))[1]];
      const scale = scaleOf(known(low) ? low : extent(pluck(drawn, "centre"))[0], high, pluck(drawn, "value"));
      const kindOf = ({ broken }) => (broken.includes("beyond_limit") ? 2 : Number(broken.length > 0));
      const text = (point) => hover(point, point.first_sequence < point.sequence && `scans ${point.first_sequence} to ${point.sequence}`, ...point.broken.map((rule) => RULES[rule]));
      const joined = dots(drawn, "", PART, scale);
      const bound = (key, label, color, dash) =>
        line(joined.x, pluck(drawn, key), label, color, { width: 1, dash, shape: "hvh" }, { hoverinfo: "skip", showlegend: key === "high" });
      return [
        line(joined.x, joined.y, "", "rgba(0,114,178,0.25)", { width: 1 }, { hoverinfo: "skip", showlegend: false }),
        ...[["in control", PART], ["breaks a run rule", { color: AMBER, size: 6, symbol: "square" }], ["beyond a limit", SIGNAL]].map(
          ([label, style], kind) => dots(drawn.filter((point) => kindOf(point) === kind), label, style, scale, text),
        ),
        bound("centre", "centre", GREY, "solid"),
        bound("low", "limit", INK, "dash"),
        bound("high", "limit", INK, "dash"),
      ].map((trace) => ({ ...trace, yaxis: `y${suffix}`, legendgroup: trace.name }));
    });
    const listed = new Set();
    for (const trace of data.filter(({ x, showlegend }) => x.length && showlegend !== false)) {
      trace.showlegend = !listed.has(trace.name);
      listed.add(trace.name);
    }
    layout.legend.traceorder = "normal";
    return overTime(data, layout, pluck(chart.traces, "points").flat(), context);
  }

  const GROUPS = [[BLUE, "circle"], [ORANGE, "diamond"], [GREEN, "square"], [PINK, "triangle-up"], [AMBER, "cross"], ["#56b4e9", "triangle-down"], [INK, "x"]];

  // The commonest values each get a colour and a shape. Many numbers get a scale of colours.
  function byTag(points, tag) {
    const groups = new Map();
    for (const point of points.filter(({ group }) => group != null)) {
      const value = String(point.group);
      (groups.get(value) ?? groups.set(value, []).get(value)).push(point);
    }
    const numbered = points.filter(({ group }) => known(group));
    const scaled = groups.size > GROUPS.length && numbered.length > [...groups.values()].flat().length / 2;
    const kinds = scaled
      ? [[tag, { color: pluck(numbered, "group"), colorscale: "Viridis", colorbar: colourBar(tag), size: 6 }, numbered]]
      : [...groups].sort((a, b) => b[1].length - a[1].length).slice(0, GROUPS.length)
        .sort(([a], [b]) => a.localeCompare(b, "en", { numeric: true }))
        .map(([value, members], at) => [`${tag} ${value}`, { color: GROUPS[at][0], symbol: GROUPS[at][1], size: 6 }, members]);
    const coloured = new Set(kinds.flatMap(([, , members]) => members));
    return [["other or none", { ...PART, color: GREY }, points.filter((point) => !coloured.has(point))], ...kinds];
  }

  // `points` are those of a chart, with `x` and `y` in place of a value. With a `tag`, each is
  // coloured by its `group`, which is its value of that tag.
  function scatter({ points, x, y, equal, tag }) {
    const byFlag = ([name, style], flag) => [name, style, points.filter((point) => Number(point.flag) === flag)];
    const kinds = tag ? byTag(points, tag) : [["part", PART], ["flagged part", SIGNAL]].map(byFlag);
    const text = (point) => plain(point.part_id) + (tag && point.group != null ? `<br>${plain(`${tag} ${point.group}`)}` : "");
    const data = kinds.map(([name, style, chosen]) => {
      const more = { text: chosen.map(text), customdata: pluck(chosen, "sequence"), hoverinfo: "x+y+text", showlegend: !style.colorbar };
      return markers(pluck(chosen, "x"), pluck(chosen, "y"), name, { opacity: 0.7, ...style }, more);
    });
    const layout = layoutOf(titled(x.title, x.unit), titled(y.title, y.unit));
    if (equal) layout.yaxis.scaleanchor = "x";
    return { data, layout };
  }

  // ---- Tags, capability and the model

  function driver({ driver: { tag, kind, levels, parts: all }, unit }) {
    // Of many groups only the highest and the lowest come, and a line through those would mislead.
    const whole = pluck(levels, "parts").reduce((a, b) => a + b, 0) === all;
    const numbered = kind === "number" && whole && levels.every(({ value }) => known(Number(value)));
    const x = levels.map(({ value }, at) => (numbered ? Number(value) : at));
    const text = levels.map(({ value, mean, parts }) => plain(`${tag} ${numbered ? short(Number(value)) : value}: ${short(mean)}, ${parts} parts`));
    const drawn = numbered ? { mode: "lines+markers", line: { color: BLUE, width: 1.5 } } : { type: "bar", width: 0.6 };
    const layout = layoutOf(tag, titled("mean coordinate", unit), { showlegend: false, margin: { l: 56, r: 12, t: 8, b: 40 } });
    Object.assign(layout.yaxis, { zeroline: true, zerolinecolor: GREY });
    if (!whole) layout.xaxis = axis(`${tag}: the highest and the lowest`, { showticklabels: false });
    else if (!numbered) Object.assign(layout.xaxis, { tickvals: x, ticktext: levels.map(({ value }) => plain(String(value).slice(-12))) });
    return { data: [{ x, y: pluck(levels, "mean"), marker: { color: BLUE }, hovertext: text, hoverinfo: "text", ...drawn }], layout };
  }

  // A part has many deviations, and the worst is its value.
  function valueName({ quantity, low, high }, label) {
    if (quantity === "envelope") return "how far each part goes beyond it";
    if (quantity === "window") return known(low) && known(high) ? `each part's largest distance from ${short((low + high) / 2)}` : `${known(low) ? "lowest" : "highest"} reading of each part`;
    if (quantity !== "deviation") return label;
    if (!known(low) || !known(high)) return known(low) ? "lowest deviation of each part" : "highest deviation of each part";
    return low === -high ? "largest deviation of each part, either way" : `each part's largest distance from a deviation of ${short((low + high) / 2)}`;
  }

  function capability({ capability: { histogram, indices, parts }, definition, label, unit }) {
    const { edges, counts, limits } = histogram;
    const width = counts.map((_, at) => edges[at + 1] - edges[at]);
    const data = [{ type: "bar", x: width.map((each, at) => edges[at] + each / 2), y: counts, width, name: "parts", marker: { color: "rgba(0,114,178,0.55)" } }];
    const [from, to] = extent([edges[0], edges.at(-1), ...limits]);
    const x = Array.from({ length: 301 }, (_, at) => from + ((to - from) * at) / 300);
    for (const [name, dash] of indices ? [["overall", "solid"], ["within", "dot"]] : []) {
      const bell = (at) => (parts * width[0] * Math.exp(-(((at - indices.mean) / indices[name]) ** 2) / 2)) / (indices[name] * Math.sqrt(2 * Math.PI));
      data.push(line(x, x.map(bell), `normal, ${name}`, INK, { width: 1.5, dash }, { hoverinfo: "skip" }));
    }
    const top = 1.05 * extent(pluck(data, "y").flat())[1];
    limits.filter(known).forEach((limit, at) =>
      data.push(line([limit, limit], [0, top], "specification", ORANGE, { width: 2, dash: "dash" }, { showlegend: !at, hoverinfo: "x+name" })),
    );
    return { data, layout: layoutOf(titled(valueName(definition, label), unit), "parts") };
  }

  // `shares` are of the variation left unexplained by 1, 2, … sources, where the method searched,
  // and `pca` by as many principal components. `unexplained` is that of the finished model.
  function errorCurve({ shares, pca = [], chosen, unexplained }) {
    const layout = layoutOf("number of sources", "unexplained variation (%)");
    layout.xaxis.dtick = 1;
    Object.assign(layout.yaxis, { rangemode: "tozero", hoverformat: ".3~r" });
    const joined = (values, name, color, dash, symbol) =>
      line(values.map((_, at) => at + 1), values.map((share) => 100 * share), name, color, { width: 2, dash }, { mode: "lines+markers", marker: { symbol } });
    const data = [
      joined(pca, "PCA", DROPOUT, "dot", "square"),
      joined(shares, "the search for sources", BLUE, "solid", "circle"),
      markers([chosen], [100 * unexplained], "this model", { color: ORANGE, size: 12, symbol: "diamond" }, { cliponaxis: false }),
    ];
    return { data: data.filter(({ x }) => x.length), layout };
  }

  // `values` are by part, operator and trial. One part is drawn trial by trial, with lines at `middle`
  // and `reach` either side of it. Of several, each is drawn less its mean, or the repeats would coincide.
  function gaugeValues({ values, parts, operators, unit, name, middle, reach }) {
    if (parts.length === 1) {
      const [[trials]] = values;
      const level = (at, label, dash, showlegend) => line([1, trials.length], [at, at], label, INK, { width: 1, dash }, { showlegend, hoverinfo: "y+name" });
      const data = [line(trials.map((_, at) => at + 1), trials, "scan", BLUE, { width: 1 }, { mode: "lines+markers" })];
      if (known(middle)) data.push(level(middle, name, "solid", true));
      if (reach) data.push(...[1, -1].map((side) => level(middle + side * reach, "± 0.1 T", "dash", side > 0)));
      return { data, layout: layoutOf("trial", titled("value", unit)) };
    }
    const means = values.map((own) => own.flat().filter(known)).map((own) => own.reduce((a, b) => a + b, 0) / own.length);
    const data = values[0].map((_, n, { length }) => {
      const [color, symbol] = GROUPS[n % GROUPS.length];
      const points = values.flatMap((own, part) => own[n].map((value, trial) => ({
        x: part + (0.6 * (n + 0.5)) / length - 0.3, y: known(value) ? value - means[part] : null, text: plain(`${parts[part]}, trial ${trial + 1}: ${short(value)}`),
      })));
      return markers(pluck(points, "x"), pluck(points, "y"), operators[n] ?? "scan", { color, symbol, opacity: 0.8 }, { text: pluck(points, "text"), hoverinfo: "text+name" });
    });
    const layout = layoutOf("part", titled("from the part's mean", unit));
    Object.assign(layout.xaxis, { tickvals: parts.map((_, at) => at), ticktext: parts.map(plain), showgrid: false });
    Object.assign(layout.yaxis, { zeroline: true, zerolinecolor: GREY });
    return { data, layout };
  }

  // ---- Profiles. Curves are at `x`, with null for no reading, and `units` is { x, z }.

  const profileLayout = (units, more) => layoutOf(titled("x", units.x), titled("reading", units.z), more);

  function withLowerPanel(layout, title, share) {
    layout.yaxis2 = axis(title, { domain: [0, share], zeroline: true, zerolinecolor: GREY });
    layout.yaxis.domain = [share + 0.08, 1];
    layout.xaxis.anchor = "y2";
    return layout;
  }

  function curve({ x, z, units, raw }) {
    return { data: [line(x, z, "scan", raw ? INK : BLUE, { width: 1.5 })], layout: profileLayout(units, { showlegend: false }) };
  }

  // `frames` run from the source's lowest to its highest, with the typical part in the middle.
  // The slider is at `frame` of its `steps`, which lies between two frames if there are fewer of them.
  function sourceProfile({ x, frames, frame, steps = frames.length - 1, units }) {
    const place = (frame * (frames.length - 1)) / steps;
    const [from, to] = [frames[Math.floor(place)], frames[Math.ceil(place)]];
    const shape = from.map((z, at) => (known(z) && known(to[at]) ? z + (place % 1) * (to[at] - z) : null));
    const [low, high] = extent(frames.flat());
    const layout = profileLayout(units, { uirevision: "kept" });
    layout.yaxis.range = [low - 0.05 * (high - low), high + 0.05 * (high - low)];
    layout.xaxis.range = [x[0], x.at(-1)];
    const data = [
      line(x, frames[0], "lowest", BLUE, { width: 1, dash: "dot" }),
      line(x, frames.at(-1), "highest", ORANGE, { width: 1, dash: "dot" }),
      line(x, frames[frames.length >> 1], "typical part", GREY, { width: 2 }),
      line(x, shape, "at the slider", INK, { width: 2.5 }),
    ];
    return { data, layout };
  }

  const minus = (values, others) => values.map((z, at) => (known(z) && known(others[at]) ? z - others[at] : null));

  // A `shape` against the typical part. `range` holds the heights. With a `reach`, their difference
  // is drawn below, which is never exaggerated.
  function movedProfile({ x, typical, shape, label, exaggeration = 1, range, reach, units }) {
    const difference = minus(shape, typical);
    const drawn = shape.map((z, at) => (known(z) ? z + (exaggeration - 1) * (difference[at] ?? 0) : null));
    const wash = "rgba(0,114,178,0.14)";
    const data = [
      line(x, typical, "typical part", GREY, { width: 2, dash: reach ? "dash" : "solid" }),
      line(x, drawn, exaggeration === 1 ? label : `${label}, exaggerated ×${exaggeration}`, BLUE, { width: reach ? 3 : 1.5 }, reach && { fill: "tonexty", fillcolor: wash }),
    ];
    const layout = profileLayout(units);
    Object.assign(layout.xaxis, { range: [x[0], x.at(-1)], fixedrange: true });
    if (range) layout.yaxis.range = [range[0] - 0.05 * (range[1] - range[0]), range[1] + 0.05 * (range[1] - range[0])];
    layout.yaxis.fixedrange = true;
    layout.legend.traceorder = "normal";
    if (!reach) return { data, layout };
    data.push(line(x, difference, "difference", BLUE, { width: 1.5 }, { yaxis: "y2", fill: "tozeroy", fillcolor: wash, showlegend: false }));
    withLowerPanel(layout, titled("difference", units.z), 0.24);
    Object.assign(layout.yaxis2, { range: [-1.08 * reach, 1.08 * reach], fixedrange: true });
    return { data, layout };
  }

  function partProfile({ x, prepared, reconstruction, residual, units }) {
    const data = [
      line(x, reconstruction, "as the sources explain it", BLUE, { width: 2 }),
      line(x, prepared, "scan", INK, { width: 1 }),
      line(x, residual, "residual", ORANGE, { width: 1 }, { yaxis: "y2", showlegend: false }),
    ];
    return { data, layout: withLowerPanel(profileLayout(units), "residual", 0.28) };
  }

  function noiseProfile({ x, typical, sigmas, units }) {
    const data = [
      line(x, sigmas, "sigma of repeats", ORANGE, { width: 1.5 }),
      line(x, typical, "typical part", GREY, { width: 2 }, { yaxis: "y2" }),
    ];
    const layout = withLowerPanel(layoutOf(titled("x", units.x), titled("sigma", units.z)), "reading", 0.3);
    layout.yaxis.rangemode = "tozero";
    return { data, layout };
  }

  // The shapes around an alarm. `pattern` is the part of the difference that no source explains.
  function changeProfile({ x, before, after, pattern, units }) {
    const difference = minus(after, before);
    const data = [
      line(x, before, "before", BLUE, { width: 2, dash: "dash" }),
      line(x, after, "after", ORANGE, { width: 2 }),
      line(x, difference, "difference", GREY, { width: 1 }, { yaxis: "y2", fill: "tozeroy", showlegend: Boolean(pattern) }),
    ];
    if (pattern) data.push(line(x, pattern, "new pattern", INK, { width: 2 }, { yaxis: "y2" }));
    const layout = withLowerPanel(profileLayout(units), "difference", 0.32);
    layout.legend.traceorder = "normal";
    return { data, layout };
  }

  // ---- Channels: a panel for each, drawn as a profile would be.

  // For each way to draw a profile: its readings, and the change that the figure is about.
  const PANELS = {
    curve: { draw: curve, readings: ({ z }) => z },
    sourceProfile: { draw: sourceProfile, change: ({ frames }) => minus(frames.at(-1), frames[0]) },
    movedProfile: { draw: movedProfile, readings: ({ shape }) => shape, change: ({ shape, typical }) => minus(shape, typical) },
    partProfile: { draw: partProfile, readings: ({ prepared }) => prepared, change: ({ residual }) => residual },
    noiseProfile: { draw: noiseProfile, change: ({ sigmas }) => sigmas },
    changeProfile: { draw: changeProfile, change: ({ before, after }) => minus(after, before) },
  };
  const ALL_LARGE = 3; // channels; of more than these, two are large
  const STANDS_OUT = 0.5; // of the largest change
  const LARGE = { height: 236, left: 66, right: 10, top: 25, bottom: 42, font: 13 };
  const SMALL = { height: 94, left: 42, right: 8, top: 22, bottom: 20, font: 11 };

  const rootMeanSquare = (values) => Math.sqrt(values.reduce((sum, value) => sum + value ** 2, 0) / (values.length || 1));
  const isNamedIn = (words, name) => [";", ",", ".", ":", " ("].some((end) => `${words};`.includes(`in channel ${name}${end}`));

  // Those that the words name come first, then those that change most against their own noise.
  function byConcern(panels, { readings, change }, words) {
    const weighed = panels.map((panel) => {
      const lost = Boolean(readings) && !readings(panel).some(known);
      const size = panel.size ?? (change ? rootMeanSquare(change(panel).filter(known)) / panel.noise : 0);
      return { panel, lost, size, named: isNamedIn(words, panel.name) || (lost && words.includes(" missing")) };
    });
    const least = STANDS_OUT * Math.max(...pluck(weighed, "size"));
    const anyLost = weighed.some(({ named, lost }) => named && lost);
    for (const each of weighed) each.concerned = each.named || (each.size >= least && !anyLost);
    return panels.length > ALL_LARGE ? weighed.toSorted((a, b) => b.named - a.named || b.size - a.size) : weighed;
  }

  // Boxes in pixels from the top left, row by row from `top`.
  function tiled(count, style, width, narrowest, top) {
    const columns = Math.max(1, Math.min(Math.floor(width / narrowest), count));
    return Array.from({ length: count }, (_, n) => ({
      style, x: ((n % columns) * width) / columns, y: top + Math.floor(n / columns) * style.height, width: width / columns,
    }));
  }

  function panelTitle({ panel: { name, units }, concerned, lost }, { style, width }) {
    const note = lost ? "missing" : units.z && `(${units.z})`;
    const room = Math.max(4, Math.floor((width - 12) / (0.58 * style.font)) - note.length - 1);
    const shown = plain(name.length > room ? `${name.slice(0, room - 1)}…` : name);
    return {
      text: `${concerned || lost ? `<b>${shown}</b>` : shown} ${plain(note)}`, ...(name.length > room && { hovertext: plain(name) }),
      font: { size: style.font, color: lost ? ORANGE : concerned ? INK : DROPOUT },
    };
  }

  // `panels` are the arguments of the figure `each`, with the channel's `name` and `noise`, and `shared`
  // are those that they have in common. This gives a function of the width, which sets the height.
  function channels({ each, panels, words = "", ...shared }) {
    const ordered = byConcern(panels, PANELS[each], words);
    const { length } = panels;
    const large = length <= ALL_LARGE ? length : PANELS[each].change ? 2 : 0;
    const bottomOf = (boxes) => Math.max(0, ...boxes.map(({ y, style }) => y + style.height));
    return (width) => {
      const boxes = tiled(large, LARGE, width, large < length ? 270 : 430, 0);
      boxes.push(...tiled(length - large, SMALL, width, 112, bottomOf(boxes)));
      const [tall, data] = [bottomOf(boxes), []];
      const layout = { font: { ...FONT }, hovermode: "closest", uirevision: pluck(pluck(ordered, "panel"), "name").join(), annotations: [] };
      for (const [n, box] of boxes.entries()) {
        const { style } = box;
        const own = PANELS[each].draw({ ...shared, ...ordered[n].panel });
        const [x, y, lower] = [2 * n + 1, 2 * n + 1, 2 * n + 2].map((number) => (number > 1 ? number : ""));
        const split = style === LARGE && Boolean(own.layout.yaxis2);
        const upwards = (share) => 1 - (box.y + style.height - style.bottom - share * (style.height - style.top - style.bottom)) / tall;
        const placed = (its, more) => ({
          ...its, automargin: false, ...(style === SMALL && { title: { text: "" }, nticks: 3, tickfont: { size: 9 }, exponentformat: "SI" }), ...more,
        });
        const across = [box.x + style.left, box.x + box.width - style.right].map((at) => at / width);
        layout[`xaxis${x}`] = placed(own.layout.xaxis, { domain: across, anchor: `y${split ? lower : y}` });
        layout[`xaxis${x}`].title.standoff = 4;
        layout[`yaxis${y}`] = placed(own.layout.yaxis, { title: { text: "" }, domain: [split ? 0.36 : 0, 1].map(upwards), anchor: `x${x}` });
        if (split) {
          const title = { text: own.layout.yaxis2.title.text.split(" (")[0], font: { size: 11 }, standoff: 4 };
          layout[`yaxis${lower}`] = placed(own.layout.yaxis2, { title, nticks: 4, domain: [0, 0.28].map(upwards), anchor: `x${x}` });
        }
        layout.annotations.push({
          ...panelTitle(ordered[n], box), xref: "paper", yref: "paper", x: (box.x + 4) / width, y: upwards(1), xanchor: "left", yanchor: "bottom", yshift: 3, showarrow: false,
        });
        for (const trace of own.data.filter(({ yaxis }) => split || !yaxis)) {
          const thin = style === SMALL && { line: { ...trace.line, width: Math.max(1, trace.line.width / 2) } };
          data.push({ ...trace, ...thin, xaxis: `x${x}`, yaxis: `y${trace.yaxis ? lower : y}`, legendgroup: trace.name, showlegend: !n && trace.showlegend !== false });
        }
        if (!n) Object.assign(layout, { showlegend: own.layout.showlegend, legend: { ...own.layout.legend, traceorder: "normal" } });
      }
      const top = !layout.showlegend ? 2 : width < 520 ? 52 : 30;
      return { data, layout: { ...layout, width, height: tall + top, margin: { l: 0, r: 0, t: top, b: 0 } } };
    };
  }

  // ---- Surfaces. An image is rows of values, plain or in Plotly's base64 form, on `cells`:
  // { x0, y0, dx, dy }.

  const colourBar = (title) => ({ title: { text: plain(title), side: "right" }, thickness: 10, outlinewidth: 0, exponentformat: "none" });
  const heatmap = (cells, z, title, more) => ({
    ...cells, type: "heatmap", z, colorscale: "Viridis", colorbar: colourBar(title), hoverongaps: false,
    hovertemplate: "%{z:.4~r}<extra></extra>", ...more,
  });

  function planLayout(unit) {
    const layout = layoutOf(titled("x", unit), titled("y", unit));
    Object.assign(layout.yaxis, { scaleanchor: "x", linecolor: GREY });
    layout.xaxis.linecolor = GREY;
    return layout;
  }

  // `values` over the part: signed where `reach` says where the colours end. `relief` (0 to 255)
  // gives the outline, `sides` are { name, x, y } for walls that are folded out, and `spot` is ringed.
  function surfaceMap({ cells, values, dropouts, relief, reach, sides = [], spot, title, unit }) {
    const data = [heatmap(cells, values, titled(title, unit), reach && { colorscale: DIVERGING, zmin: -reach, zmax: reach })];
    if (dropouts) {
      data.unshift({ ...cells, type: "heatmap", z: dropouts, zmin: 0, zmax: 1, colorscale: [[0, CLEAR], [1, DROPOUT]], showscale: false, hoverinfo: "skip" });
      data.push(markers([null], [null], "no reading", { color: DROPOUT, symbol: "square", size: 10 }));
    }
    if (relief) {
      const contours = { coloring: "none", start: 40, end: 240, size: 50 };
      data.push({ ...cells, type: "contour", z: relief, contours, line: { color: "rgba(31,41,51,0.3)", width: 0.7 }, showlegend: false, hoverinfo: "skip" });
    }
    if (spot) {
      const ring = { symbol: "circle-open", size: 26, color: INK, line: { width: 2 } };
      data.push(markers([spot[0]], [spot[1]], "most unusual spot", ring, { hoverinfo: "skip" }));
    }
    const annotations = sides.map(({ name, x, y }) => ({ x, y, text: plain(name), showarrow: false, font: { size: 10 }, opacity: 0.8, textangle: name.includes("x") ? -90 : 0 }));
    return { data, layout: { ...planLayout(unit), annotations } };
  }

  // The deviation from the nominal mesh, whose colours end at the tolerance. `out` is an image of 0 and 1.
  function toleranceMap({ out, definition: { low, high }, reach, ...map }) {
    const limit = Math.max(Math.abs(low ?? 0), Math.abs(high ?? 0));
    const figure = surfaceMap({ ...map, dropouts: null, reach: limit || reach, title: "deviation from the nominal" });
    figure.data.push(
      { ...map.cells, type: "heatmap", z: out, zmin: 0, zmax: 1, colorscale: [[0, CLEAR], [1, OUT]], showscale: false, hoverinfo: "skip" },
      markers([null], [null], "out of tolerance", { color: OUT, symbol: "square", size: 10 }),
    );
    return figure;
  }

  // `values` are percentages, which are at most `reach` nearly everywhere.
  function sharesOutMap({ reach, ...map }) {
    const figure = surfaceMap({ ...map, dropouts: null, title: "" });
    const colorscale = [[0, "#e4e7eb"], [1e-6, "#fbd5ea"], [1, "#8a0050"]];
    Object.assign(figure.data[0], { colorscale, zmin: 0, zmax: Math.max(reach, 1), colorbar: colourBar("scans out of tolerance (%)") });
    return figure;
  }

  // From above, or as a camera sees it, which looks along z with y down.
  function cloudMap({ cells, values, unit, from_camera }) {
    const layout = planLayout(unit);
    if (from_camera) layout.yaxis.autorange = "reversed";
    return { data: [heatmap(cells, values, titled(from_camera ? "depth" : "z", unit), { reversescale: from_camera })], layout };
  }

  // At frame f, the deviation is weights[f] · modes. The box holds both ends of the slider.
  function sourceSurface({ modes, weights, frame, ...surface }) {
    const deviation = (f) => surface.points[0].map((_, at) => modes.reduce((sum, mode, n) => sum + weights[f][n] * mode[at], 0));
    return movedSurface({ ...surface, deviation: deviation(frame), ends: [deviation(0), deviation(weights.length - 1)] });
  }

  // `points`, `normals` and `faces` are three arrays each, and each point has moved along its normal
  // by its `deviation`. Only the movement is exaggerated, not the colour.
  function movedSurface({ points, normals, faces: [i, j, k], deviation: intensity, ends, reach, exaggeration, unit }) {
    const moved = (by) => points.map((values, n) => values.map((value, at) => value + exaggeration * by[at] * normals[n][at]));

    // The box holds the deviations in `ends`, and a unit is as long on every axis.
    const shapes = [points, ...ends.map(moved)];
    const ranges = points.map((_, n) => extent(shapes.flatMap((shape) => extent(shape[n]))));
    const size = Math.max(...ranges.map(([low, high]) => high - low));
    const spans = ranges.map(([low, high]) => high - low + 0.04 * size);
    const camera = { eye: { x: 0.45, y: -1.25, z: 0.95 }, center: { x: 0, y: 0, z: -0.12 } };
    const scene = { aspectmode: "manual", aspectratio: {}, camera };
    ["x", "y", "z"].forEach((name, n) => {
      const range = [ranges[n][0] - 0.02 * size, ranges[n][1] + 0.02 * size];
      scene[`${name}axis`] = { title: { text: plain(titled(name, unit)) }, range, nticks: Math.max(3, Math.round((7 * spans[n]) / size)) };
      scene.aspectratio[name] = (1.55 * spans[n]) / Math.hypot(...spans);
    });

    const [x, y, z] = moved(intensity);
    const mesh = {
      type: "mesh3d", x, y, z, i, j, k, intensity, cmin: -reach, cmax: reach,
      colorscale: DIVERGING.map(([at, colour]) => [at, at === 0.5 ? "#d3d8dd" : colour]), // white would vanish into the page
      colorbar: colourBar(titled("deviation", unit)),
      lighting: { ambient: 0.5, diffuse: 0.65, specular: 0.05, fresnel: 0 },
      lightposition: { x: -20000, y: 30000, z: 40000 },
      hovertemplate: "(%{x:.4~r}, %{y:.4~r}): %{intensity:.3~r}<extra></extra>",
    };
    return { data: [mesh], layout: { scene, font: { ...FONT }, margin: { l: 0, r: 0, t: 0, b: 0 }, uirevision: "kept" } };
  }

  // Fits a drawn figure to its element. Plotly's own resizing waits, and so may find the plot gone,
  // and it leaves a legend where that lay while it had more rows.
  function refit(plot) {
    const drawn = plot.querySelector(".main-svg").getBoundingClientRect();
    if (Math.abs(drawn.width - plot.clientWidth) < 1 && Math.abs(drawn.height - plot.clientHeight) < 1) return;
    Plotly.relayout(plot, { autosize: true });
    Plotly.redraw(plot);
  }

  return Object.freeze({
    controlChart, textbookChart, scatter, driver, capability, errorCurve, gaugeValues, noiseProfile,
    curve, sourceProfile, movedProfile, partProfile, changeProfile, channels, surfaceMap, toleranceMap, sharesOutMap, cloudMap, sourceSurface, movedSurface,
    refit, plain, extent, minus, rootMeanSquare, limitLine, boundsOf, ownLimit, COLOURS: { BLUE, ORANGE, AMBER, GREEN, PINK, GREY, INK },
  });
})();
