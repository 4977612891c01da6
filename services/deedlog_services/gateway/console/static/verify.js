// The Verify page. A verdict is only ever shown for the file and key that are in the form.

import { verifyBundle } from "./bundle.js";
import { isReservedEpisode } from "./charter.js";
import { Refusal } from "./json.js";

const MAX_ROWS = 5000;
const SIGNED = {
  agent: (name) => `by the agent ${name}`,
  service: (name) => `by Deedlog’s ${name}`,
  relayed: (name) => `relayed by ${name}`,
  ledger: () => "by the ledger",
  unregistered: () => "with an unregistered key",
  unsigned: () => "no",
};
const [form, file, key, drop, result, verified] = [
  "verify", "bundle", "key", "drop", "result", "verified",
].map((id) => document.getElementById(id));
let latest = 0;

function element(tag, text, className = "") {
  const escaped = (mark) => `\\u${mark.charCodeAt(0).toString(16).padStart(4, "0")}`;
  const textContent = String(text ?? "").replace(/[\x00-\x1f\u202a-\u202e\u2066-\u2069]/g, escaped);
  return Object.assign(document.createElement(tag), { textContent, className });
}

function say(kind, heading, ...lines) {
  result.className = `card answer stack ${kind}`;
  result.replaceChildren(element("h2", heading, "large"), ...lines.map((it) => element("p", it)));
  result.hidden = false;
}

/** A file as editors and shells save it: UTF-8, or UTF-16 with its mark. */
async function textOf(chosen) {
  const bytes = new Uint8Array(await chosen.arrayBuffer());
  const encoding = { "255,254": "utf-16le", "254,255": "utf-16be" }[bytes.subarray(0, 2).join()];
  return new TextDecoder(encoding).decode(bytes);
}

function report({ episode, origin, size, records, cosigners, continues, members, unchecked }) {
  const count = (content) => records.filter((each) => each.content === content).length;
  const nameOf = ({ episode, about }) => (about ? `about ${about}` : episode);
  const runs = new Set(records.map((each) => each.episode).filter((it) => !isReservedEpisode(it)));
  const causes = runs.size > 1 ? ` and of ${runs.size - 1} more` : "";
  const lines = [
    `These records of the episode “${episode}”${causes} are in the log ${origin}, of size ${size}, ` +
      "unchanged and with no gap. That none came after them is the ledger’s signed word.",
    members.includes("packet") &&
      "Not checked here: whether the packet and its gate agree with these records. " +
        "The ledger signed them, and deedlog verify compares them.",
    count("erased") && `Records whose content was erased: ${count("erased")}.`,
    count("withheld") && `Records whose content is withheld: ${count("withheld")}.`,
    continues.length && `The log was restored, and continues ${continues.join(", ")}.`,
    cosigners.length &&
      `Not checked here: cosignatures in the names of ${cosigners.join(", ")}. ` +
        "deedlog verify checks them against a policy.",
    unchecked.length && `Not checked, since nobody signed them: ${unchecked.join(", ")}.`,
    records.length > MAX_ROWS && `All ${records.length} were checked; the first ${MAX_ROWS} follow.`,
  ];
  // Plain green is only for a file in which nothing went unchecked.
  const isWhole = !(members.includes("packet") || cosigners.length || unchecked.length);
  const heading = isWhole ? "✓ Verified" : "Records verified, but not the whole file";
  say(isWhole ? "ok" : "partly", heading, ...lines.filter(Boolean));
  const rows = records.slice(0, MAX_ROWS).map((each) => {
    const row = document.createElement("tr");
    const time = each.recordedAt.slice(0, 19).replace("T", " ");
    const signed = SIGNED[each.signed](each.signer);
    const cells = [`#${each.index}`, nameOf(each), each.id, each.type, each.agent, signed, each.content, time];
    row.append(...cells.map((text) => element("td", text)));
    return row;
  });
  verified.querySelector("tbody").replaceChildren(...rows);
  verified.hidden = false;
}

function forget() {
  result.hidden = verified.hidden = true;
  return ++latest;
}

async function check() {
  const turn = forget();
  if (!crypto.subtle) {
    return say("", "Not checked", "A browser offers WebCrypto only over HTTPS or on localhost.");
  }
  say("", "Checking…");
  try {
    const found = await verifyBundle(await textOf(file.files[0]), key.value);
    if (turn === latest) report(found);
  } catch (error) {
    if (turn !== latest) return;
    if (error instanceof Refusal) say("error", "✕ Not verified", `${error.message}.`);
    else say("", "Not checked", `This browser could not finish the check: ${error.message}`);
  }
}

function chosen() {
  forget();
  if (file.files.length && key.value.trim()) check();
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  check();
});
file.addEventListener("change", chosen);
key.addEventListener("input", forget);
key.addEventListener("paste", () => setTimeout(chosen));

for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    drop.classList.toggle("over", type === "dragover");
    if (type !== "drop") return;
    file.files = event.dataTransfer.files;
    chosen();
  });
}
