// The shortcuts that `?` lists.
let goUntil = 0;
const current = () => document.querySelector("[data-cursor]");

function move(step) {
  const rows = [...document.querySelectorAll("main [data-row]")];
  const row = rows[Math.min(Math.max(rows.indexOf(current()) + step, 0), rows.length - 1)];
  current()?.removeAttribute("data-cursor");
  row?.setAttribute("data-cursor", "");
  row?.querySelector("a[href], button")?.focus({ preventScroll: true });
  row?.scrollIntoView({ block: "nearest" });
}

const shortcuts = {
  "/": () => document.getElementById("jump").focus(),
  "?": () => document.getElementById("shortcuts").showModal(),
  j: () => move(1),
  k: () => move(-1),
  x: () => current()?.querySelector("[data-select]")?.click(),
  "]": () => document.querySelector("a[rel=next]")?.click(),
  g: () => (goUntil = Date.now() + 1500),
};

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
  if (event.target.matches("input:not([type=checkbox]), textarea, select")) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  const section = Date.now() < goUntil && document.querySelector(`[data-go="${CSS.escape(event.key)}"]`);
  const run = section ? () => section.click() : shortcuts[event.key];
  goUntil = 0;
  if (!run) return;
  event.preventDefault();
  run();
});
