// Signs events and publishes them, with nothing but Node 18 or later.
//
//   node publish.mjs KEY_FILE < events.jsonl
//
// KEY_FILE comes from `deedlog keys create`. DEEDLOG_URL and DEEDLOG_TOKEN name the ledger.
// JSON.parse rounds integers beyond 2^53, so send those as strings.

import { createHash, createPrivateKey, createPublicKey, randomBytes, sign } from "node:crypto";
import { readFileSync, realpathSync } from "node:fs";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";

const CONTEXT = Buffer.from("deedlog/statement/v1\n");

/** The signed form of an event, good only in the ledger whose origin is `origin`. */
export function signEvent({ data, ...envelope }, privateKey, origin, salt = randomBytes(16)) {
  const content = Buffer.from(data == null ? "" : JSON.stringify(data));
  const commitment = createHash("sha256").update(salt).update(content).digest("hex");
  const statement = Buffer.from(JSON.stringify({ ...envelope, log: origin, commitment }));
  const signature = sign(null, Buffer.concat([CONTEXT, statement]), privateKey);
  const key = Buffer.from(createPublicKey(privateKey).export({ format: "jwk" }).x, "base64url");
  const parts = Object.entries({ statement, salt, content, key, signature });
  return Object.fromEntries(parts.map(([name, bytes]) => [name, bytes.toString("base64")]));
}

async function ask(path, body) {
  const { DEEDLOG_URL: url = "http://127.0.0.1:4318", DEEDLOG_TOKEN: token } = process.env;
  const response = await fetch(url.replace(/\/$/, "") + path, {
    method: body ? "POST" : "GET",
    headers: { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) },
    body,
  });
  // 422 is an answer too: it has a receipt for each event, and some are rejections.
  if (!response.ok && response.status !== 422) {
    throw new Error(`${path} answered ${response.status}: ${await response.text()}`);
  }
  return response;
}

async function main(keyFile) {
  if (!keyFile) throw new Error("usage: node publish.mjs KEY_FILE < events.jsonl");
  const key = createPrivateKey(readFileSync(keyFile));
  const [origin] = (await (await ask("/v1/key")).text()).split("+");
  const lines = (await text(process.stdin)).split("\n").filter((line) => line.trim());
  const signed = lines.map((line) => signEvent(JSON.parse(line), key, origin));
  // Only a receipt means recorded. If none comes, run this again: a repeat is harmless.
  const { receipts } = await (await ask("/v1/events", JSON.stringify(signed))).json();
  for (const receipt of receipts) console.log(JSON.stringify(receipt));
  return receipts.some((receipt) => receipt.status === "rejected") ? 1 : 0;
}

if (process.argv[1] && realpathSync(process.argv[1]) === fileURLToPath(import.meta.url)) {
  process.exitCode = await main(process.argv[2]).catch((error) => {
    console.error(error.cause ? `${error.message}: ${error.cause.message}` : error.message);
    return 2;
  });
}
