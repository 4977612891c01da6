// Sends reviews, and requests for an explanation, to the API.

import { all, partOf, troubleOf } from "./pages.js";

const attempts = new WeakMap();

/** The same review keeps its id, so that sending it again after a lost answer records it once. */
function review(form, button) {
  const fields = new FormData(form);
  const { name, status, judges, decision } = button.dataset;
  const settled = status ? fields.getAll("settles") : [];
  const parents = judges ? [judges] : [...(settled.length ? fields.getAll("end") : []), ...settled];
  const verdict = decision ? { decision } : { name, status, parents: parents.map(decodeURIComponent) };
  const body = { ...verdict, kind: "person" };
  for (const key of ["reason", "agent"]) body[key] = fields.get(key)?.trim() || undefined;
  const sent = attempts.get(form) ?? attempts.set(form, []).get(form);
  const text = JSON.stringify(body);
  if (!sent.includes(text)) sent.push(text);
  const seen = decision ? undefined : Number(form.dataset.seen);
  return { ...body, id: `${form.dataset.id}-${sent.indexOf(text)}`, seen };
}

/** Shows the reviews that came since, and keeps what was typed. A new request is not ticked. */
async function catchUp(form) {
  const old = form.closest("[data-reviews]");
  const fresh = await partOf(form.dataset.source, `#${old.id}`);
  old.replaceWith(fresh);
  const before = new FormData(form);
  for (const field of all("textarea, input:not([type=hidden])", fresh)) {
    if (field.type === "checkbox") field.checked = before.getAll("settles").includes(field.value);
    else field.value = before.get(field.name);
  }
  preview(fresh.querySelector("form"));
  return fresh.querySelector("form");
}

/** The answer to an appeal, as the customer's page will show it. */
function preview(form) {
  form.querySelector("[data-preview]").textContent = form.elements.reason.value.trim();
}

// The reviewer may have begun to type before this script arrived.
for (const { form } of all("[data-reviews] textarea")) preview(form);

document.addEventListener("input", ({ target }) => {
  if (target.matches("[data-reviews] textarea")) preview(target.form);
});

// Enter in a field would press the first button, and a verdict is for ever.
document.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && event.target.matches("form[data-post] input")) event.preventDefault();
});

document.addEventListener("submit", async (event) => {
  let form = event.target;
  if (!form.matches("[data-post]")) return;
  event.preventDefault();
  const { post, explain } = form.dataset;
  const body = explain ? { episode: decodeURIComponent(explain) } : review(form, event.submitter);
  for (const button of all("button", form)) button.disabled = true;
  let words;
  try {
    const headers = { "Content-Type": "application/json" };
    const answer = await fetch(post, { method: "POST", headers, body: JSON.stringify(body) });
    if (answer.ok) return location.reload();
    const trouble = await troubleOf(answer);
    if (answer.status >= 500) throw new Error(trouble);
    words = `Not recorded: ${trouble}.`;
    if (answer.status === 409) {
      form = await catchUp(form).catch(() => form);
      words += " Read it, and then choose again if you still mean to.";
    }
  } catch (error) {
    words = `No receipt came (${error.message}). Choose the same again: it is recorded only once.`;
  }
  form.querySelector("output").value = words;
  for (const button of all("button", form)) button.disabled = false;
});
