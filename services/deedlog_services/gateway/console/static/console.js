// What all pages share: forms, keys, downloads, and the overview's live updates.

import { keepLive } from "./live.js";
import { all, hasModifier, isNarrow, isTyping, json, troubleOf } from "./pages.js";
import { preparePicture } from "./pictures.js";
import "./reviews.js";

if (isNarrow()) for (const fold of all("[data-fold]")) fold.open = false;
all(".picture").forEach(preparePicture);

// An empty filter stays out of the URL.
for (const form of all("form[action]")) {
  form.addEventListener("formdata", ({ formData }) => {
    for (const [name, value] of [...formData]) if (value === "") formData.delete(name);
  });
}

// After Back, a form shows what its results were asked with, and not what was typed next.
addEventListener("pageshow", ({ persisted }) => persisted && all("form[action]").forEach((it) => it.reset()));

document.querySelector("[data-open-view]")?.addEventListener("submit", (event) => {
  event.preventDefault();
  const episode = encodeURIComponent(event.target.episode.value);
  location.assign(`/v1/episodes/${episode}/packet?view=${event.submitter.value}&format=html`);
});

document.addEventListener("keydown", (event) => {
  const search = document.querySelector("[data-search]");
  if (event.key === "Enter" && hasModifier(event) && event.target.matches(".editor")) {
    event.target.form.requestSubmit();
  } else if (event.key === "/" && search && !isTyping(event) && !hasModifier(event)) {
    event.preventDefault();
    search.focus();
  }
});

// A browser would save a refusal under the file's name, or drop it without a word.
document.addEventListener("click", async (event) => {
  const link = event.target.closest("a[download]:not([href^='blob:'])");
  if (!link || hasModifier(event)) return;
  event.preventDefault();
  if (link.ariaBusy) return;
  link.ariaBusy = "true";
  link.parentElement.querySelector(":scope > output")?.remove();
  try {
    const answer = await fetch(link.href);
    if (!answer.ok) throw new Error(await troubleOf(answer));
    const href = URL.createObjectURL(await answer.blob());
    Object.assign(document.createElement("a"), { href, download: link.download }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  } catch (error) {
    const value = `${link.download} was not downloaded: ${error.message}`;
    const said = { value, className: "bad", role: "alert" };
    link.parentElement.append(Object.assign(document.createElement("output"), said));
  }
  link.ariaBusy = null;
});

const mistake = document.querySelector("#mistake");
if (mistake) {
  const editor = document.querySelector(".editor");
  const lines = editor.value.split("\n").slice(0, mistake.dataset.line);
  const end = lines.join("\n").length;
  editor.focus({ preventScroll: true });
  editor.setSelectionRange(end - lines.at(-1).length, end);
}

if (document.querySelector("#live")) {
  const state = ({ size, followers, down }) => [size, down, Object.entries(followers).sort()].join();
  const shown = () => JSON.parse(document.querySelector("#live").dataset.status);
  keepLive(async () => state(await json("/v1/status")) !== state(shown()));
}
