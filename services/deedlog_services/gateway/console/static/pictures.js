import { all, hasModifier } from "./pages.js";

/** A picture is one stop for Tab, and the arrow keys move within it. */
export function preparePicture(picture) {
  const boxes = all(".box[href]", picture);
  const first = picture.querySelector("[aria-current], .subject") ?? boxes[0];
  let stop = first;
  for (const box of boxes) box.tabIndex = box === stop ? 0 : -1;
  picture.addEventListener("focusin", ({ target }) => {
    if (!boxes.includes(target)) return;
    stop.tabIndex = -1;
    (stop = target).tabIndex = 0;
  });
  for (const type of ["pointerover", "focusin"]) {
    picture.addEventListener(type, ({ target }) => {
      const row = (target.closest(".box") ?? picture.querySelector(".box:focus"))?.closest("tr");
      const near = row ? all(`[data-rows~="${row.sectionRowIndex}"]`, picture) : [];
      for (const link of all(".near", picture)) link.classList.toggle("near", near.includes(link));
      for (const link of near) link.classList.add("near");
    });
  }
  picture.addEventListener("keydown", (event) => {
    const at = boxes.indexOf(event.target);
    const isFailure = (box) => box.matches(".fault, .suspect, td:not(.band) > .failed");
    const moves = {
      ArrowDown: () => boxes[at + 1],
      ArrowUp: () => boxes[at - 1],
      Home: () => boxes[0],
      End: () => boxes.at(-1),
      f: () => boxes.slice(at + 1).find(isFailure) ?? boxes.find(isFailure),
    };
    const next = !hasModifier(event) && moves[event.key]?.();
    if (!next) return;
    event.preventDefault();
    next.focus();
    next.dispatchEvent(new Event("reached", { bubbles: true }));
  });
  if (first) {
    const [box, frame] = [first.getBoundingClientRect(), picture.getBoundingClientRect()];
    picture.scrollTop = box.top - frame.top - frame.height / 3;
    if (box.right > frame.right && !first.closest(".band")) picture.scrollLeft = box.right - frame.right + 24;
  }
}
