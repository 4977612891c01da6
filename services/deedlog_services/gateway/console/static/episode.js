// The episode page: goes to steps and evidence, and shows records and values beside the run.

import { keepLive } from "./live.js";
import { all, hasModifier, isNarrow, json, partOf } from "./pages.js";

const panel = document.querySelector("#panel");
const here = location.pathname.split("/")[2];
const isPicture = Boolean(document.querySelector(".stage.picture-view"));
let latest = 0;

function remember(params) {
  const address = new URL(location);
  for (const [name, value] of Object.entries(params)) {
    if (value) address.searchParams.set(name, value);
    else address.searchParams.delete(name);
  }
  history.replaceState(null, "", address.pathname + address.search);
  const step = address.searchParams.get("step");
  for (const tab of all("[data-view]")) {
    const to = new URL(tab.href);
    if (step) to.searchParams.set("step", step);
    tab.href = to;
  }
}

/** Opening the panel narrows the run, and what was clicked must stay where it is. */
function keepingInPlace(anchor, change) {
  const before = anchor?.getBoundingClientRect().top;
  change();
  if (anchor?.isConnected) scrollBy(0, anchor.getBoundingClientRect().top - before);
}

async function show(address, anchor) {
  panel.ariaBusy = "true";
  const turn = ++latest;
  // A key that is held down passes over steps without fetching each.
  await new Promise((resolve) => setTimeout(resolve, 30));
  if (turn !== latest) return;
  const record = await partOf(address, "#record").catch(() => null);
  if (turn !== latest) return;
  if (!record) return location.assign(address); // that page says what is wrong
  const hadFocus = panel.contains(document.activeElement);
  keepingInPlace(anchor?.closest("#steps") && anchor, () => {
    panel.querySelector("#record").replaceWith(record);
    panel.hidden = false;
  });
  panel.ariaBusy = null;
  panel.scrollTop = 0;
  markFollowed();
  if (isNarrow()) panel.classList.add("raised");
  else if (!anchor?.closest(".stage")) panel.scrollIntoView({ block: "nearest" });
  if (hadFocus) panel.focus({ preventScroll: true });
}

function markFollowed() {
  const { key } = panel.hidden ? {} : panel.querySelector("#record").dataset;
  for (const each of all("#steps data")) each.classList.toggle("followed", each.value === key);
}

function follow(value, anchor) {
  const holder = anchor?.closest("[data-event]")?.dataset ?? {};
  const event = decodeURIComponent(holder.event ?? "");
  const isHere = decodeURIComponent(holder.episode ?? here) === decodeURIComponent(here);
  const episode = isHere ? here : encodeURIComponent(decodeURIComponent(holder.episode));
  const query = new URLSearchParams(event ? { value, event } : { value });
  if (!isHere) return location.assign(`/episodes/${episode}?${new URLSearchParams({ value, step: event })}`);
  remember({ value });
  show(`/episodes/${here}/value?${query}`, anchor);
}

const stepOf = (link) => new URLSearchParams(link.search).get("step");
const idOf = (place) => (isPicture ? stepOf(place) : decodeURIComponent(place.dataset.event));
const places = () => all(isPicture ? "#steps .box" : "#steps [id^='step-']");
const indexOf = (place) => place.dataset.record ?? place.id.replace("step-", "");

function choose(place) {
  document.querySelector("#steps [aria-current='true']")?.removeAttribute("aria-current");
  place.setAttribute("aria-current", "true");
  remember({ step: idOf(place) });
}

function showRecord(index, anchor) {
  const place = places().find((each) => indexOf(each) === index);
  if (place) choose(place);
  if (place && isPicture) place.scrollIntoView({ block: "nearest", inline: "nearest" });
  remember({ value: null });
  show(`/records/${index}?beside=${here}`, anchor);
}

/** To the evidence that `hash` names, or else to the step's first, or else to its top. */
function reveal(place, hash) {
  const named = place.querySelector(`[data-quotes~="${Number(hash.split("quote-")[1])}"]`);
  const mark = named ?? place.querySelector("mark");
  place.scrollIntoView({ block: "start" });
  if (mark?.getBoundingClientRect().bottom > innerHeight * 0.8) mark.scrollIntoView({ block: "center" });
}

document.addEventListener("click", (event) => {
  if (hasModifier(event) || event.shiftKey) return;
  const value = event.target.closest("data");
  if (value && getSelection().isCollapsed) return follow(value.textContent, value);
  if (event.target.matches("[data-unfold]")) {
    const folds = all("#steps details");
    const open = folds.some((each) => !each.open);
    for (const each of folds) each.open = open;
    event.target.textContent = open ? "Fold all" : "Unfold all";
  }
  const link = event.target.closest("a[data-record], a[data-step]");
  const isOwn = link?.matches("[data-step]") && link.pathname === location.pathname;
  const place = isOwn && places().find((each) => idOf(each) === stepOf(link));
  if (!(link?.dataset.record || place) || (link.hash && !place.matches(".turn"))) return;
  event.preventDefault();
  if (!place?.matches?.(".turn")) return showRecord(link.dataset.record ?? indexOf(place), link);
  choose(place);
  panel.classList.remove("raised");
  reveal(place, link.hash);
});
document.addEventListener("reached", ({ target }) => showRecord(target.dataset.record, target));
document.addEventListener("refreshed", markFollowed);
document.addEventListener("submit", (event) => {
  if (!event.target.matches("[data-follow]")) return;
  event.preventDefault();
  follow(event.target.elements.value.value);
});

function close() {
  panel.classList.remove("raised");
  if (isPicture) return;
  const inView = places().find((each) => each.getBoundingClientRect().top >= 0);
  keepingInPlace(inView, () => (panel.hidden = true));
  markFollowed();
  remember({ value: null });
}
panel.querySelector(".close").addEventListener("click", close);
document.addEventListener("keydown", ({ key }) => key === "Escape" && !panel.hidden && close());

const asked = new URLSearchParams(location.search);
const chosen = document.querySelector("#steps [id^='step-'][aria-current]");
if (chosen && !/^#(?!quote|steps)/.test(location.hash)) reveal(chosen, location.hash);
if (asked.has("value")) follow(asked.get("value"), chosen);

const after = () => document.querySelector("#head").dataset.after;
if (after()) keepLive(async () => (await json(after())).records.length > 0);
