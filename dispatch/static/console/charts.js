// Draws each [data-chart], and follows its data as the page refreshes.
const plots = new Map();
const language = document.documentElement.lang;
const TIME_STEPS = [10, 30, 60, 120, 300, 900, 1800, 3600, 10800, 21600, 43200, 86400, 172800];
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

// A canvas cannot read light-dark(), so an element resolves it.
function colour(element, name) {
  element.style.color = `var(--${name})`;
  const resolved = getComputedStyle(element).color;
  element.style.color = "";
  return resolved;
}

function timeLabels(plot, ticks, axis, space, step) {
  const clock = { hour: "2-digit", minute: "2-digit", hourCycle: "h23", second: step < 60 ? "2-digit" : undefined };
  const format = new Intl.DateTimeFormat(language, step >= 86400 ? { month: "short", day: "numeric" } : clock);
  return ticks.map((tick) => format.format(tick * 1000));
}

const decades = (plot, low, high) => [10 ** Math.floor(Math.log10(low || 1)), 10 ** Math.floor(Math.log10(high || 1) + 1)];
const size = (element) => ({ width: element.clientWidth, height: element.clientHeight - 26 });

const milliseconds = (value) => (value < 1000 ? `${short.format(value)} ms` : `${short.format(value / 1000)} s`);

function create(element, { lines, ...chart }, data) {
  const format = chart.milliseconds ? milliseconds : short.format;
  const labelled = (plot, ticks) => ticks.map((tick) => (chart.milliseconds && Math.log10(tick) % 1 ? null : tick));
  const axis = { stroke: colour(element, "muted"), font: "11px Inter, system-ui, sans-serif", ticks: { show: false } };
  const series = lines.map(({ label, tone }) => {
    const stroke = colour(element, tone === "quiet" ? "muted" : `${tone}-fill`);
    const value = (plot, hovered, line, at) => {
      const shown = at === null ? plot.data[line].at(-1) : hovered;
      return shown == null ? "–" : format(shown);
    };
    return { label, stroke, value, width: 1.75, fill: stroke.replace(")", ", 0.07)").replace("rgb(", "rgba("), points: { size: 3 } };
  });
  const options = {
    ...size(element),
    padding: [12, 14, 0, 4],
    series: [{}, ...series],
    cursor: { y: false, drag: { x: false }, sync: { key: "overview" } },
    legend: { markers: { width: 0, fill: (plot, line) => series[line - 1]?.stroke } },
    // On a linear scale, p99 would flatten p50.
    scales: { y: chart.milliseconds ? { distr: 3, range: decades } : { range: (plot, low, high) => [0, high * 1.1 || 1] } },
    axes: [
      { ...axis, grid: { show: false }, size: 24, space: 62, incrs: TIME_STEPS, values: timeLabels },
      {
        ...axis,
        size: 54,
        filter: labelled,
        grid: { stroke: colour(element, "line"), width: 1, filter: labelled },
        values: (plot, ticks) => ticks.map((tick) => (tick === null ? "" : format(tick))),
      },
    ],
  };
  return new uPlot(options, data, element);
}

function draw() {
  for (const element of document.querySelectorAll("[data-chart]")) {
    const chart = JSON.parse(element.dataset.chart);
    const data = [chart.times, ...chart.lines.map((line) => line.values)];
    if (plots.has(element)) plots.get(element).setData(data);
    else plots.set(element, create(element, chart, data));
  }
}

function redraw() {
  for (const plot of plots.values()) plot.destroy();
  plots.clear();
  draw();
}

new ResizeObserver(() => plots.forEach((plot, element) => plot.setSize(size(element)))).observe(document.querySelector("main"));
document.addEventListener("reach:live", draw);
document.addEventListener("reach:theme", redraw);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
document.fonts.ready.then(draw);
