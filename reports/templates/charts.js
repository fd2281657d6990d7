// Draws each chart of charts.py with Plotly, when it comes near the screen.

const PIXELS_AN_INCH = 135;
const [GAP, BOTTOM, RIGHT] = [12, 44, 10];
const FEW_POINTS = 60;
// Within so many pixels of an event's marker, it takes the hover from any line.
const MARKER_REACH = 12;
const INK = "#1f2937";
const AXIS = { gridcolor: "#e5e7eb", linecolor: "#9ca3af", showline: true, zeroline: false };
const CONFIG = { displayModeBar: false, doubleClick: "reset", showTips: false };
const GLYPHS = { circle: "●", x: "✕", diamond: "◆", "triangle-down": "▼", square: "■" };
// Each button's sign, its words, and the span that it makes of the one in view.
const MOVES = [
  ["←", "Earlier", (from, to) => [from - (to - from) / 2, (from + to) / 2]],
  ["→", "Later", (from, to) => [(from + to) / 2, to + (to - from) / 2]],
  ["+", "Zoom in", (from, to) => [from + (to - from) / 4, to - (to - from) / 4]],
  ["−", "Zoom out", (from, to) => [from - (to - from) / 2, to + (to - from) / 2]],
];

// Each mark as the corners of its line, for one row. null breaks the line.
const CORNERS = {
  levels: (rows, at) => {
    const [end, value] = [rows.end_s[at], rows.value[at]];
    const goesOn = rows.time_s[at + 1] <= end;
    return [[rows.time_s[at], value], [end, value], ...(goesOn ? [] : [[end, null]])];
  },
  ranges: ({ time_s, value, end_value }, at) =>
    [value[at], end_value[at], null].map((y) => [time_s[at], y]),
  bands: ({ time_s, end_s }, at) => [
    [time_s[at], 0], [time_s[at], 1], [end_s[at], 1], [end_s[at], 0], [time_s[at], 0], [null, null],
  ],
};

function trace(series, panel) {
  const { rows, mark, name, colour } = series;
  const corners = CORNERS[mark] ?? ((rows, at) => [[rows.time_s[at], rows.value[at]]]);
  const made = { name, x: [], y: [], text: [], mode: mark === "points" ? "markers" : "lines" };
  rows.time_s.forEach((_, at) => {
    const frame = rows.frame ? `<br>frame ${rows.frame[at]}` : "";
    for (const [x, y] of corners(rows, at)) {
      made.x.push(x);
      made.y.push(y);
      made.text.push(frame + (rows.note?.[at] ? `<br>${rows.note[at]}` : ""));
    }
  });
  if (mark === "bands") {
    const hover = { hoveron: "fills", hoverinfo: "text", text: name };
    return { ...made, ...hover, fill: "toself", fillcolor: colour, line: { width: 0 } };
  }
  return {
    ...made,
    hovertemplate: `<b>${name}</b><br>%{y:,.9~r} ${panel.unit} at %{x:.6~f} s%{text}<extra></extra>`,
    marker: { color: colour, symbol: series.symbol, size: made.x.length < FEW_POINTS ? 9 : 6 },
    line: {
      color: colour,
      width: 1.5 * series.width,
      shape: mark === "steps" ? "hv" : "linear",
      dash: mark === "dashes" ? "dash" : "solid",
    },
  };
}

// The part of the value axis that has data in a span of time.
function extent(panel, [from, to], overflowing) {
  let [low, high] = [Infinity, -Infinity];
  for (const { rows } of panel.series.filter((series) => overflowing || !series.may_overflow)) {
    rows.time_s.forEach((time, at) => {
      if (time > to || (rows.end_s?.[at] ?? time) < from || rows.value[at] === null) return;
      low = Math.min(low, rows.value[at]);
      high = Math.max(high, rows.end_value?.[at] ?? rows.value[at]);
    });
  }
  return [low, high];
}

// As Panel.limits, for a span.
function limits(panel, span) {
  let [low, high] = extent(panel, span, false);
  if (low > high) return panel.limits;
  const [, top] = extent(panel, span, true);
  if (top - high <= 0.6 * (high - low)) high = top;
  if (panel.starts_at_zero) low = 0;
  const margin = 0.08 * (high - low || high || 1);
  return [panel.starts_at_zero ? 0 : low - margin, high + margin];
}

const suffix = (at) => (at ? at + 1 : "");

const leftMargin = (width) => (width < 500 ? 66 : 88);

// A panel's legend is the page's own text, which wraps at any width. A click hides a series.
function legend(panel, toggle) {
  const entries = panel.series.map((series) => {
    const line = series.mark === "bands" ? "■" : "━";
    const sign = element("span", {}, series.mark === "points" ? GLYPHS[series.symbol] : line);
    sign.style.color = series.colour;
    const onclick = ({ currentTarget: button }) => {
      button.ariaPressed = button.ariaPressed !== "true";
      toggle(series, button.ariaPressed === "true");
    };
    return element("button", { ariaPressed: true, onclick }, sign, series.name);
  });
  return element("div", { className: "legend" }, ...(panel.has_legend ? entries : []));
}

// Puts each legend above its panel, and gives the part of the layout that depends on the width.
function arrange(place, chart, legends) {
  const [width, left] = [place.clientWidth, leftMargin(place.clientWidth)];
  let top = 0;
  const spans = chart.panels.map((panel, at) => {
    Object.assign(legends[at].style, { top: `${top + GAP}px`, left: `${left}px` });
    const start = top + GAP + legends[at].offsetHeight;
    top = start + PIXELS_AN_INCH * panel.height_inches;
    return [top, start];
  });
  place.style.height = `${top + BOTTOM}px`;
  const domains = spans.map((span, at) => [
    `yaxis${suffix(at)}.domain`,
    span.map((pixels) => 1 - pixels / top),
  ]);
  return { width, height: top + BOTTOM, "margin.l": left, ...Object.fromEntries(domains) };
}

function layoutOf(chart) {
  const axes = chart.panels.map((panel, at) => [
    `yaxis${suffix(at)}`,
    {
      ...AXIS,
      range: [...panel.limits],
      fixedrange: true,
      exponentformat: "none",
      title: {
        text: panel.is_strip ? panel.label : `${panel.label}<br>(${panel.unit})`,
        font: { size: 11 },
        standoff: 6,
      },
      ...(panel.is_strip && { showticklabels: false, showgrid: false }),
    },
  ]);
  return {
    margin: { r: RIGHT, t: 0, b: BOTTOM, autoexpand: false },
    font: { family: "system-ui, sans-serif", size: 11, color: INK },
    hovermode: "closest",
    showlegend: false,
    xaxis: {
      ...AXIS,
      range: [...chart.span_s],
      anchor: `y${suffix(chart.panels.length - 1)}`,
      title: { text: chart.time_label, font: { size: 12 } },
      exponentformat: "none",
    },
    ...Object.fromEntries(axes),
  };
}

// The marker in view that is nearest to the pointer, if it is within reach.
function markerAt(plot, { clientX, clientY }) {
  const [{ layout }, box] = [plot, plot.getBoundingClientRect()];
  const share = (value, [from, to]) => (value - from) / (to - from);
  let nearest = { distance: MARKER_REACH };
  plot.data.forEach(({ mode, visible, x, y, yaxis }, curveNumber) => {
    if (mode !== "markers" || visible === false) return;
    const { range, domain: [low, high] } = layout[yaxis.replace("y", "yaxis")];
    x.forEach((time, pointNumber) => {
      const [across, up] = [share(time, layout.xaxis.range), share(y[pointNumber], range)];
      if (y[pointNumber] === null || across < 0 || across > 1) return;
      const distance = Math.hypot(
        box.left + layout.margin.l + across * (box.width - layout.margin.l - RIGHT) - clientX,
        box.top + (1 - low - up * (high - low)) * (box.height - BOTTOM) - clientY,
      );
      if (distance < nearest.distance) nearest = { distance, curveNumber, pointNumber, yaxis };
    });
  });
  return nearest.yaxis && nearest;
}

async function draw(plot, chart, arranged) {
  const traces = chart.panels.flatMap((panel, at) =>
    panel.series.map((series) => ({ ...trace(series, panel), yaxis: `y${suffix(at)}` })),
  );
  await Plotly.newPlot(plot, traces, layoutOf(chart), CONFIG);
  await Plotly.relayout(plot, arranged);
  // Only time is zoomed by hand. Each value axis then fits what is in view.
  plot.on("plotly_relayout", (change) => {
    if (!Object.keys(change).some((key) => key.startsWith("xaxis"))) return;
    const ranges = chart.panels.map((panel, at) => [
      `yaxis${suffix(at)}.range`,
      panel.is_strip ? panel.limits : limits(panel, plot.layout.xaxis.range),
    ]);
    Plotly.relayout(plot, Object.fromEntries(ranges));
  });
  plot.on("plotly_beforehover", (event) => {
    const marker = event.clientX !== undefined && markerAt(plot, event);
    if (marker) Plotly.Fx.hover(plot, [marker], `x${marker.yaxis}`);
    return !marker;
  });
}

// A line through all panels with the frame's number, since its marker may have been thinned out.
function pointingAt(chart, { frame, time_s, reach_s, note }) {
  const line = { color: INK, width: 1, dash: "dot" };
  const text = `frame ${frame}${note ? `: ${note}` : ""}`;
  return {
    "xaxis.range": [time_s - reach_s, time_s + reach_s],
    shapes: chart.panels.map((_, at) => (
      { type: "line", x0: time_s, x1: time_s, yref: `y${suffix(at)} domain`, y0: 0, y1: 1, line }
    )),
    annotations: [
      { x: time_s, yref: "y domain", y: 1, yanchor: "top", text, showarrow: false, bgcolor: "white" },
    ],
  };
}

function setUp(place) {
  const chart = JSON.parse(place.nextElementSibling.textContent);
  const everySeries = chart.panels.flatMap((panel) => panel.series);
  const plot = element("div", { className: "plot" });
  let drawing;
  const drawn = () => (drawing ??= draw(plot, chart, arrange(place, chart, legends)));
  const change = (update) => drawn().then(() => Plotly.relayout(plot, update()));
  const toggle = (series, visible) =>
    drawn().then(() => Plotly.restyle(plot, { visible }, everySeries.indexOf(series)));
  const legends = chart.panels.map((panel) => legend(panel, toggle));
  place.append(plot, ...legends);

  const button = (sign, title, update) =>
    element("button", { title, ariaLabel: title, onclick: () => change(update) }, sign);
  const moves = MOVES.map(([sign, title, move]) =>
    button(sign, title, () => ({ "xaxis.range": move(...plot.layout.xaxis.range) })),
  );
  const whole = () => ({ "xaxis.range": [...chart.span_s], shapes: [], annotations: [] });
  const hint = element("span", {}, "Drag to zoom. Hover for values and frames.");
  place.after(element("p", { className: "moves" }, hint, ...moves, button("All", "Show all", whole)));

  // Its room is kept from the start, so that a link further down lands where it should.
  let width = arrange(place, chart, legends).width;
  new ResizeObserver(() => {
    if (place.clientWidth === width) return;
    width = place.clientWidth;
    requestAnimationFrame(() => {
      const arranged = arrange(place, chart, legends);
      if (drawing) change(() => arranged);
    });
  }).observe(place);
  new IntersectionObserver((seen) => seen.some((entry) => entry.isIntersecting) && drawn(), {
    rootMargin: "400px",
  }).observe(place);
  addEventListener("beforeprint", drawn);
  // Plotly would take a swipe for a drag, and the page could not be scrolled.
  place.addEventListener("touchstart", (event) => event.stopPropagation(), { capture: true });
  // A tap hovers. The click that it would become clears Plotly's label at once.
  plot.addEventListener("touchend", (event) => {
    if (!event.cancelable) return;
    event.preventDefault();
    const [{ clientX, clientY, target }] = event.changedTouches;
    target.dispatchEvent(new MouseEvent("mousemove", { clientX, clientY, bubbles: true }));
  });
  place.parentElement.addEventListener("point", ({ detail }) => {
    place.scrollIntoView({ block: "start" });
    change(() => pointingAt(chart, detail));
  });
}

document.querySelectorAll(".chart").forEach(setUp);
