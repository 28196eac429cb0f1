// Forms, dialogs and toasts.
const modal = document.getElementById("modal");
const toasts = document.getElementById("toasts");

function expire(toast) {
  setTimeout(() => toast.remove(), toast.matches(".error") ? 12000 : 6000);
}

// The error goes into the form that was sent, which keeps what was typed. A lone button gets a toast.
function complain(source, text) {
  const form = source.closest("form:has(input:not([type=hidden]), textarea, select), dialog form");
  const note = Object.assign(document.createElement("p"), { textContent: text, role: "alert", source });
  if (form && !form.closest("#live")) {
    note.className = "notice bad form-error";
    const buttons = form.querySelector(".buttons");
    buttons ? buttons.before(note) : form.append(note);
    note.scrollIntoView({ block: "nearest" });
  } else {
    note.className = "toast error";
    toasts.append(note);
    expire(note);
  }
}

document.addEventListener("htmx:config:request", ({ detail: { ctx } }) => {
  ctx.request.headers["X-CSRFToken"] = document.querySelector("[name=csrfmiddlewaretoken]").value;
  // A preview that follows a refused save must not take the refusal away.
  for (const note of ctx.sourceElement.closest("form")?.querySelectorAll(".form-error") ?? []) {
    if (ctx.request.method === "POST" || note.source === ctx.sourceElement) note.remove();
  }
});
// htmx would queue a second click, and so repeat the action.
document.addEventListener("submit", (event) => {
  if (!event.target.matches(".htmx-request")) return;
  event.preventDefault();
  event.stopPropagation();
}, true);
document.addEventListener("htmx:response:error", ({ detail: { ctx } }) => {
  const ours = ctx.response.headers.get("Content-Type")?.startsWith("text/plain");
  complain(ctx.sourceElement, ours ? ctx.text : `${ctx.response.status}: ${document.body.dataset.unreachable}`);
});
document.addEventListener("htmx:error", ({ detail: { ctx } }) => {
  if (ctx) complain(ctx.sourceElement, document.body.dataset.unreachable);
});
document.addEventListener("htmx:after:swap", ({ detail: { ctx } }) => {
  if (ctx.target === modal && ctx.response.status === 200 && !modal.open) modal.showModal();
});
modal.addEventListener("close", () => {
  if (modal.querySelector("[data-reload-on-close]")) location.reload();
  modal.replaceChildren();
});

document.addEventListener("click", ({ target }) => {
  const { open, close, copy } = target.closest("[data-open], [data-close], [data-copy]")?.dataset ?? {};
  if (open) document.getElementById(open).showModal();
  if (close !== undefined) target.closest("dialog").close();
  if (copy) {
    const text = target.previousElementSibling;
    // Without https there is no clipboard; selected text can still be copied by hand.
    if (!navigator.clipboard) return getSelection().selectAllChildren(text);
    navigator.clipboard.writeText(text.textContent).then(() => (target.textContent = copy));
  }
});

document.addEventListener("change", ({ target }) => {
  if (target.matches(".filters select")) target.form.requestSubmit();
  if (target.matches("[data-select-all]")) {
    for (const box of target.closest("table").querySelectorAll("[data-select]")) box.checked = target.checked;
  }
});
// Empty filters stay out of the URL.
document.addEventListener("formdata", ({ target, formData }) => {
  if (target.matches(".filters")) for (const [name, value] of [...formData]) if (value === "") formData.delete(name);
}, true);

document.getElementById("theme").addEventListener("click", () => {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  root.dataset.theme = next === system ? "" : next;
  document.cookie = `reach_theme=${root.dataset.theme}; path=/; max-age=31536000; samesite=lax`;
  document.dispatchEvent(new Event("reach:theme"));
});

[...toasts.children].forEach(expire);
document.querySelector(".rail [aria-current]")?.parentElement.scrollTo({
  left: document.querySelector(".rail [aria-current]").offsetLeft - 120,
});
document.addEventListener("input", ({ target }) => {
  if (target.dataset.twin) document.getElementById(target.dataset.twin).value = target.value;
});
