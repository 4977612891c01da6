// Keys, signed notes and Merkle proofs (docs/reference/formats.md), on WebCrypto.
// Bytes are held as strings with one character for each, so that they join and compare plainly.

import { Refusal, isText, need } from "./json.js";

const MAX_PROOF = 128;
const MAX_SIGNATURES = 100;

function buffer(bytes) {
  const array = new Uint8Array(bytes.length);
  for (let at = 0; at < bytes.length; at++) array[at] = bytes.charCodeAt(at);
  return array;
}

function bytesOf(array) {
  let bytes = "";
  for (let at = 0; at < array.length; at += 8192) {
    bytes += String.fromCharCode.apply(null, array.subarray(at, at + 8192));
  }
  return bytes;
}

export const encode = (text) => bytesOf(new TextEncoder().encode(text));
export const hex = (bytes) =>
  Array.from(bytes, (each) => each.charCodeAt(0).toString(16).padStart(2, "0")).join("");

export function decode(bytes) {
  try {
    return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(buffer(bytes));
  } catch {
    throw new Refusal("it is not UTF-8");
  }
}

/** Each value has one spelling, so altered text never decodes alike. */
export function unbase64(text, what, length) {
  let bytes;
  try {
    bytes = atob(text);
  } catch {
    bytes = null;
  }
  need(isText(text) && bytes !== null && btoa(bytes) === text, `${what} is not standard base64`);
  need(!length || bytes.length === length, `${what} has ${bytes.length} bytes, not ${length}`);
  return bytes;
}

export async function sha256(bytes) {
  return bytesOf(new Uint8Array(await crypto.subtle.digest("SHA-256", buffer(bytes))));
}

export async function isSigned(publicKey, message, signature) {
  let key;
  try {
    key = await crypto.subtle.importKey("raw", buffer(publicKey), "Ed25519", false, ["verify"]);
  } catch (error) {
    // A browser without Ed25519 must not be taken for a bad signature.
    if (error.name === "DataError") return false;
    throw error;
  }
  return crypto.subtle.verify("Ed25519", key, buffer(signature), buffer(message));
}

export async function parseKey(given) {
  const [text, name, id, typed] = /^([^\s+]+)\+([0-9a-f]{8})\+(\S+)$/.exec(given.trim()) ?? [];
  need(text, "a verifier key has the form name+id+base64");
  const bytes = unbase64(typed, "the verifier key", 33);
  need(bytes[0] === "\x01", "the verifier key is not a log's Ed25519 key");
  const digest = await sha256(encode(`${name}\n`) + bytes);
  need(hex(digest.slice(0, 4)) === id, "the verifier key's id does not match its name and key");
  return { text, name, id, public: bytes.slice(1) };
}

/** A note as it was read. Its text means nothing until `verifyNote` has passed. */
export function parseNote(note) {
  need(
    !/[\x00-\x09\x0b-\x1f]|\p{Surrogate}/u.test(note),
    "a signed note cannot hold control characters, such as CR",
  );
  const blank = note.lastIndexOf("\n\n");
  need(blank >= 0 && note.endsWith("\n"), "a signed note is text, a blank line and signatures");
  const lines = note.slice(blank + 2, -1).split("\n");
  need(lines.length <= MAX_SIGNATURES, `a signed note has at most ${MAX_SIGNATURES} signatures`);
  const signatures = lines.map((line) => {
    const [, name, value] = /^— ([^\s+]+) (\S+)$/.exec(line) ?? [];
    const bytes = name ? unbase64(value, "a note's signature") : "";
    need(bytes.length > 4, "a note's signature line has the form '— name base64'");
    return { name, id: hex(bytes.slice(0, 4)), value: bytes.slice(4) };
  });
  return { text: note.slice(0, blank + 1), signatures };
}

export const claims = (note, key) =>
  note.signatures.filter(({ name, id }) => name === key.name && id === key.id);

export async function verifyNote(note, key) {
  const signatures = claims(note, key);
  need(signatures.length, "it is not signed by a trusted key");
  for (const { value } of signatures) {
    const signed = await isSigned(key.public, encode(note.text), value);
    need(signed, `the signature of ${key.name} does not match it`);
  }
}

export function parseCheckpoint(text) {
  const note = parseNote(text);
  const [, origin, size, root] = /^([^\n]+)\n(0|[1-9]\d{0,18})\n([^\n]+)\n$/.exec(note.text) ?? [];
  need(origin, "a checkpoint has three lines: origin, size and root hash");
  return { ...note, origin, size: BigInt(size), root: unbase64(root, "the root", 32) };
}

export function parseProof(proof) {
  need(
    Array.isArray(proof) && proof.length <= MAX_PROOF,
    `a proof is a list of up to ${MAX_PROOF} hashes`,
  );
  return proof.map((each) => unbase64(each, "a proof's hash", 32));
}

export const leafHash = (leaf) => sha256(`\x00${leaf}`);
const nodeHash = (left, right) => sha256(`\x01${left}${right}`);

/** Each hash of a path from `node` to the root, and whether it lies on the left. */
function sides(node, last, path) {
  const found = path.map((sibling) => {
    need(last > 0n, "the proof is too long");
    const onLeft = (node & 1n) === 1n || node === last;
    while (onLeft && node && !(node & 1n)) [node, last] = [node >> 1n, last >> 1n];
    [node, last] = [node >> 1n, last >> 1n];
    return [sibling, onLeft];
  });
  need(last === 0n, "the proof is too short");
  return found;
}

/** RFC 9162, 2.1.3.2. */
export async function verifyInclusion(hash, index, proof, { size, root }) {
  need(index < size, "its index is not in the log");
  for (const [sibling, onLeft] of sides(index, size - 1n, proof)) {
    hash = await (onLeft ? nodeHash(sibling, hash) : nodeHash(hash, sibling));
  }
  need(hash === root, "it is not in the log as the bundle gives it");
}

/** RFC 9162, 2.1.4.2. A proof from size 0 is refused, since it would prove anything. */
export async function verifyConsistency(old, latest, proof) {
  const fault = `the log at size ${latest.size} is not shown to extend that at size ${old.size}`;
  need(old.size > 0n && old.size <= latest.size, fault);
  if (old.size === latest.size) return need(!proof.length && old.root === latest.root, fault);
  const [first, ...path] = old.size & (old.size - 1n) ? proof : [old.root, ...proof];
  need(first, "the proof is too short");
  let [node, last] = [old.size - 1n, latest.size - 1n];
  while (node & 1n) [node, last] = [node >> 1n, last >> 1n];
  let [oldRoot, root] = [first, first];
  for (const [sibling, onLeft] of sides(node, last, path)) {
    if (onLeft) oldRoot = await nodeHash(sibling, oldRoot);
    root = await (onLeft ? nodeHash(sibling, root) : nodeHash(root, sibling));
  }
  need(oldRoot === old.root && root === latest.root, fault);
}
