// Fetches another of the console's pages, to take a part of it. No script ever builds HTML.

export function partOf(address, selector) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("GET", address);
    request.responseType = "document";
    request.onloadend = () => {
      const part = request.response?.querySelector(selector);
      if (part) resolve(part);
      else reject(new Error(`${address} answered ${request.status}`));
    };
    request.send();
  });
}

/** What a refusal says, be it a problem document, a page or a proxy's. */
export async function troubleOf(answer) {
  const problem = await answer.json().catch(() => ({}));
  return problem.detail ?? `the gateway answered ${answer.status}`;
}

export async function json(address) {
  const answer = await fetch(address);
  if (!answer.ok) throw new Error(await troubleOf(answer));
  return answer.json();
}

export const all = (selector, within = document) => [...within.querySelectorAll(selector)];
export const isNarrow = () => matchMedia("(max-width: 1000px)").matches;
export const isTyping = (event) => event.target.matches("input, textarea, select");
export const hasModifier = (event) => event.ctrlKey || event.metaKey || event.altKey;
