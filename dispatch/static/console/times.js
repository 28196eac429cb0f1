// Keeps relative times current, by the server's clock, and shows the exact local time on hover.
const language = document.documentElement.lang;
const words = new Intl.RelativeTimeFormat(language, { style: "narrow" });
const exact = new Intl.DateTimeFormat(language, { dateStyle: "medium", timeStyle: "long" });
const UNITS = [["day", 86400000], ["hour", 3600000], ["minute", 60000], ["second", 1000]];
const skew = Date.parse(document.body.dataset.now.replace(/(\.\d+)?(\+00:00)?$/, "Z")) - Date.now();

export function relative(ms) {
  const [unit, size] = UNITS.find(([, size]) => Math.abs(ms) >= size) ?? UNITS.at(-1);
  return words.format(Math.trunc(ms / size) || -0, unit);
}

setInterval(() => {
  if (document.hidden || !getSelection().isCollapsed) return;
  const refreshed = document.getElementById("freshness").matches(".good:not([hidden])");
  for (const time of document.querySelectorAll(refreshed ? "[data-ago]:not(#live *)" : "[data-ago]")) {
    time.textContent = relative(Date.parse(time.dateTime) - Date.now() - skew);
  }
}, 1000);

function explain() {
  const time = document.querySelector("time:hover");
  if (time) time.title = exact.format(Date.parse(time.dateTime));
}
document.addEventListener("mouseover", explain);
document.addEventListener("reach:live", explain);
