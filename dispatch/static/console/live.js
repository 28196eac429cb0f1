// Refreshes #live before its data is 2 s old, unless that would disturb the reader.
import { relative } from "./times.js";

// Going by the data's age brings all who look at one page into step, so that they share every answer.
const REFRESH_AT_AGE_MS = 1600;
const PAUSE_MS = 1000;
const region = document.getElementById("live");
const freshness = document.getElementById("freshness");
const queueSize = document.getElementById("queue-size");
const title = document.title;
let dataAt = Date.now();

function edited(field) {
  if (field.matches("select")) return field.selectedIndex !== Math.max([...field.options].findIndex((o) => o.defaultSelected), 0);
  return field.matches("[type=checkbox], [type=radio]") ? field.checked !== field.defaultChecked : field.value !== field.defaultValue;
}

function held() {
  const selection = getSelection();
  return (
    document.querySelector("dialog[open], #live .htmx-request, #live :is(input:not([type=checkbox]), textarea, select):focus") ||
    // Rows that move under the pointer would send a click astray. On a touch screen, :hover never ends.
    (matchMedia("(hover: hover)").matches && region.querySelector("[data-hold-on-hover] tbody:hover")) ||
    [...region.querySelectorAll("input, textarea, select")].some(edited) ||
    (!selection.isCollapsed && selection.containsNode(region, true))
  );
}

function show(state) {
  const age = state === "live" ? "" : ` · ${relative(dataAt - Date.now())}`;
  freshness.textContent = freshness.dataset[state] + age;
  freshness.className = { live: "good", held: "warn", lost: "bad" }[state];
  freshness.hidden = false;
}

function showQueueSize(size) {
  queueSize.textContent = size;
  document.title = size ? `(${size}) ${title}` : title;
}

async function refresh() {
  if (held()) return "held";
  const response = await fetch(location.href, { headers: { "X-Live": "1" }, signal: AbortSignal.timeout(4000) });
  // The session has ended, or what the page showed is gone: the whole page says so.
  if (response.redirected || [403, 404].includes(response.status)) location.reload();
  if (response.redirected || !response.ok) return "lost";
  const text = await response.text();
  if (held()) return "held";
  await htmx.swap({ sourceElement: region, target: region, swap: "innerMorph", text });
  dataAt = Date.now() - response.headers.get("X-Age-Ms");
  showQueueSize(response.headers.get("X-Queue-Size"));
  document.dispatchEvent(new Event("reach:live"));
  return "live";
}

async function keepFresh() {
  if (document.hidden) return document.addEventListener("visibilitychange", keepFresh, { once: true });
  if (region.querySelector("[data-final]")) return (freshness.hidden = true);
  const state = await refresh().catch(() => "lost");
  show(state);
  setTimeout(keepFresh, state === "live" ? Math.max(dataAt + REFRESH_AT_AGE_MS - Date.now(), 200) : PAUSE_MS);
}

showQueueSize(queueSize.textContent);
if (region.children.length && !region.querySelector("[data-final]")) {
  show("live");
  setTimeout(keepFresh, PAUSE_MS);
}
