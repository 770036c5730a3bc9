// Charts. The shapes are SVG that stretches; the labels are HTML, so they stay sharp at any width.
import { h, svg } from "./dom.js";
import { clock, compact, duration, moment, number, ratio } from "./format.js";
import { card, empty } from "./parts.js";

/** Stacked bars or one line. Each series is { name, tone, values }, with null for a gap. */
export function chart({
  labels,
  series,
  bars = false,
  format = number,
  axis = compact,
  fromZero = true,
}) {
  const totals = labels.map((_, at) =>
    series.reduce((total, { values }) => total + (values[at] ?? 0), 0),
  );
  const known = totals.filter((_, at) => series[0].values[at] != null);
  const [low, high] = scale(fromZero ? 0 : Math.min(...known), Math.max(0, ...known));
  const x = (at) => ((at + 0.5) / labels.length) * 100;
  const y = (value) => 100 - ((value - low) / (high - low)) * 100;
  const read = (at) =>
    [labels[at], ...series.map(({ name, values }) => `${name} ${format(values[at])}`)].join(" · ");
  const ticks = [0, Math.floor(labels.length / 2), labels.length - 1];
  return h(
    "figure",
    { class: "chart" },
    h(
      "figcaption",
      null,
      series.map(({ name, tone }) => h("span", { class: tone }, name)),
    ),
    h(
      "div",
      { class: "y" },
      [high, (high + low) / 2, low].map((value) => h("span", null, axis(value))),
    ),
    h(
      "div",
      {
        class: "plot",
        tabindex: 0,
        role: "group",
        "aria-label": "Chart. The arrow keys read its values.",
        ...reader(labels.length, read),
      },
      svg(
        "svg",
        { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" },
        [0, 50, 100].map((level) => svg("path", { class: "grid", d: `M0 ${level}H100` })),
        bars ? stacked(series, x, y) : line(series[0], x, y),
      ),
      h("output"),
    ),
    h(
      "div",
      { class: "x" },
      [...new Set(ticks)].map((at) => h("span", null, labels[at])),
    ),
  );
}

/** Round ends that hold all values, with a round middle. */
function scale(least, most) {
  const half = (most - least) / 2 || Math.max(1, most / 100);
  const power = 10 ** Math.floor(Math.log10(half));
  for (const step of [1, 2, 3, 4, 5, 6, 8, 10, 20].map((each) => each * power)) {
    const low = Math.floor(least / step) * step;
    if (low + 2 * step >= most) return [low, low + 2 * step];
  }
  return [0, 1];
}

function stacked(series, x, y) {
  const width = 72 / series[0].values.length;
  const base = series[0].values.map(() => 0);
  return series.map(({ tone, values }) => {
    const bar = (value, at) => {
      const bottom = y(base[at]);
      base[at] += value;
      return `M${x(at) - width / 2} ${bottom}V${y(base[at])}h${width}V${bottom}z`;
    };
    return svg("path", {
      class: `bars ${tone}`,
      d: values.map((value, at) => (value ? bar(value, at) : "")).join(""),
    });
  });
}

function line({ tone, values }, x, y) {
  const stretches = [[]];
  values.forEach((value, at) => {
    if (value == null) stretches.push([]);
    else stretches.at(-1).push([x(at), y(value)]);
  });
  const drawn = stretches.filter((points) => points.length);
  const under = (points) => `M${points[0][0]} 100L${points.join("L")}V100z`;
  return [
    svg("path", { class: `area ${tone}`, d: drawn.map(under).join("") }),
    svg("path", {
      class: `line ${tone}`,
      d: drawn.map((points) => `M${points.join("L")}`).join(""),
    }),
    svg("path", {
      class: `line dots ${tone}`,
      d: drawn.map((points) => `M${points.at(-1)}h0`).join(""),
    }),
  ];
}

function reader(length, read) {
  let at = length;
  const show = (plot, place) => {
    at = Math.max(0, Math.min(length - 1, place));
    plot.lastChild.textContent = read(at);
  };
  const hide = ({ currentTarget }) => currentTarget.lastChild.replaceChildren();
  return {
    onpointermove({ currentTarget: plot, clientX }) {
      const { left, width } = plot.getBoundingClientRect();
      show(plot, Math.floor(((clientX - left) / width) * length));
    },
    onkeydown({ currentTarget: plot, key }) {
      const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
      if (step) show(plot, at + step);
    },
    onpointerleave: hide,
    onblur: hide,
  };
}

/** A card for each chart that a reply of /api/metrics gives. */
export function runCharts({ points, step_seconds: step }) {
  const labels = points.map(({ at }) =>
    step > 3600 ? moment(at).replace(/ \d{4}|:\d\d$/g, "") : clock(at),
  );
  const counted = (name, tone) => ({ name, tone, values: points.map((point) => point[name]) });
  const mean = (name, tone, value) => ({
    series: [{ name, tone, values: points.map(value) }],
    format: duration,
    axis: duration,
  });
  const per = step === 60 ? "a minute" : `in ${duration(step)}`;
  const drawn = (title, options, nothing) => {
    const hasValues = options.series.some(({ values }) => values.some(Boolean));
    return card(title, hasValues ? chart({ labels, ...options }) : empty(nothing, "in this time."));
  };
  const failures = [counted("retried", "warn"), counted("failed", "bad")];
  return {
    throughput: drawn(
      `Runs ${per}`,
      { bars: true, series: [counted("succeeded", "accent"), ...failures] },
      "No job has run",
    ),
    failures: drawn(`Failures ${per}`, { bars: true, series: failures }, "Nothing has failed"),
    wait: drawn(
      "Wait before starting",
      mean("mean wait", "accent", (p) => ratio(p.wait_seconds, p.started)),
      "No job has waited",
    ),
    runTime: drawn(
      "Run time",
      mean("mean run time", "accent", (p) => ratio(p.run_seconds, ended(p))),
      "No job has run",
    ),
  };
}

export const ended = (runs) => runs.succeeded + runs.retried + runs.failed;
