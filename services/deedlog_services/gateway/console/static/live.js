// Keeps a page's live parts up to date, and says when it does not.

import { all, partOf } from "./pages.js";
import { preparePicture } from "./pictures.js";

const POLL_MILLISECONDS = 3000;

/** Not from under someone who is selecting text, typing, or finding their way by keyboard. */
const isInUse = () => document.querySelector("[data-live] :focus-visible") || !getSelection().isCollapsed;

async function refresh() {
  const fresh = await partOf(location.href, "main");
  if (isInUse()) return false;
  for (const old of all("[data-live]")) {
    const part = fresh.querySelector(`#${old.id}`);
    const scrolled = old.querySelector(".picture")?.scrollTop;
    for (const { id } of all("details[id][open]", old)) part.querySelector(`#${id}`)?.setAttribute("open", "");
    old.replaceWith(part);
    for (const picture of all(".picture", part)) {
      preparePicture(picture);
      picture.scrollTop = scrolled;
    }
  }
  document.dispatchEvent(new Event("refreshed"));
  return true;
}

/** It ends when the page no longer has a place to say that it is live. */
export async function keepLive(hasChanged) {
  const turn = async () => !(await hasChanged()) || (!isInUse() && refresh());
  const said = (isLevel) => (isLevel ? "● Live" : "Paused while you select or type; there is news");
  for (let words = said(true), place; (place = document.querySelector("#liveness")); ) {
    place.textContent = words;
    await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
    if (!document.hidden) words = await turn().then(said, (error) => `Not live: ${error.message}`);
  }
}
