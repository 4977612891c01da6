// Verifies an evidence bundle. The numbers are those of the checks in docs/reference/formats.md.

import { Charter, LEDGER_EPISODE, isReservedEpisode } from "./charter.js";
import {
  Refusal, isCount, isListOf, isObject, isRanges, isText, need, parse, same,
} from "./json.js";
import {
  claims, decode, encode, hex, isSigned, leafHash, parseCheckpoint, parseKey, parseNote,
  parseProof, sha256, unbase64, verifyConsistency, verifyInclusion, verifyNote,
} from "./proofs.js";

const OWN_MEMBERS = ["v", "episode", "checkpoint", "head", "records"];
const RECORD_MEMBERS = ["index", "event", "leaf", "salt", "content", "proof"];
const STAMP = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}Z$/;

/** Whatever is refused inside `check` is said to be at `place`. */
async function naming(place, check) {
  try {
    return await check();
  } catch (error) {
    throw error instanceof Refusal ? new Refusal(`${place}: ${error.message}`) : error;
  }
}

/** The report on a sound bundle. One that proves nothing throws a Refusal that names the place. */
export async function verifyBundle(text, keyText) {
  const trusted = await naming("Your key", () => parseKey(keyText));
  const bundle = await naming("This is not a bundle", () => open(text));
  const checkpoint = await naming("The checkpoint", () => preview(bundle.checkpoint, trusted));
  const { records, charter } = await replay(bundle.records, checkpoint);

  // 5 and 6
  need(
    charter.logKeys.some((key) => key.text === trusted.text),
    trusted.name === charter.origin
      ? "Your key names this log, but is not among the keys that these records know. If the log's " +
          "key has been rotated since, this may need the earlier key; get it from where you got yours"
      : "Your key is not this log's, nor one that handed over to it",
  );
  need(checkpoint.origin === charter.origin, "The checkpoint is of another log than its records");
  await naming("The checkpoint", () => verifyNote(checkpoint, charter.logKey));
  const head = await naming("The head note", () => readHead(bundle.head, checkpoint, charter));
  for (const [name, value] of Object.entries({ ...head.members, episode: head.heads[0].episode })) {
    need(same(bundle[name], value), `The bundle's '${name}' is not what the ledger signed`);
  }

  checkComplete(records, head);
  const [erased, withheld] = [charter.erased, head.withheld].map(rising);
  // Each episode's head is followed by that of its conclusions.
  const subjects = new Map(head.heads.map((it, at) => [it.episode, at % 2 && head.heads[at - 1].episode]));
  const signedMembers = Object.keys(head.members);
  const others = (object, known) => Object.keys(object).filter((name) => !known.includes(name));
  const inRecords = new Set(bundle.records.flatMap((each) => others(each, RECORD_MEMBERS)));
  return {
    episode: bundle.episode,
    origin: checkpoint.origin,
    size: checkpoint.size,
    records: records.map(({ index, header, event, content, by }) => ({
      index,
      episode: event.episode,
      about: subjects.get(event.episode),
      id: event.id,
      type: event.type,
      agent: event.agent,
      recordedAt: header.recorded_at,
      content: presence(index, content, erased(index), withheld(index)),
      ...by,
    })),
    cosigners: await naming("witnessed", () => cosigners(head.members.witnessed ?? [], checkpoint)),
    continues: charter.continues,
    members: signedMembers,
    unchecked: [
      ...others(bundle, [...OWN_MEMBERS, ...signedMembers]),
      ...[...inRecords].map((name) => `records[].${name}`),
    ],
  };
}

// 1
function open(text) {
  const bundle = parse(text);
  need(!bundle?.packet || "v" in bundle, "of a packet's views, only the auditor's holds proofs");
  need(isObject(bundle) && "v" in bundle, "a bundle is a JSON object with 'v' and 'records'");
  need(same(bundle.v, 1n), "it is not of format 1; a newer Deedlog may read it");
  for (const name of OWN_MEMBERS.slice(1)) {
    const fits = name === "records" ? Array.isArray : isText;
    need(fits(bundle[name]), `its '${name}' is missing or malformed`);
  }
  return bundle;
}

/** What the checkpoint claims. Fails at once where no record could make it right. */
async function preview(note, trusted) {
  const checkpoint = parseCheckpoint(note);
  need(
    checkpoint.origin === trusted.name,
    `it is of the log '${checkpoint.origin}', and your key of '${trusted.name}'`,
  );
  if (claims(checkpoint, trusted).length) await verifyNote(checkpoint, trusted);
  return checkpoint;
}

// 2, 3, 4 and 9
async function replay(given, checkpoint) {
  need(given[0]?.index === 0n, "Record 0, which created the ledger, is missing");
  const records = [];
  let charter;
  for (const [position, fields] of given.entries()) {
    need(isObject(fields) && isCount(fields.index), `Entry ${position} of 'records' has no index`);
    await naming(`Record ${fields.index}`, async () => {
      const record = await readRecord(fields, checkpoint, records.at(-1));
      if (charter) {
        record.by = await charter.admit(record.event, await signer(record, charter.origin));
      } else {
        charter = await Charter.create(record.event);
        record.by = { signed: "ledger" };
      }
      records.push(record);
    });
  }
  return { records, charter };
}

function object(bytes, what) {
  const value = parse(decode(bytes));
  need(isObject(value), `its ${what} is not a JSON object`);
  return value;
}

async function readRecord(fields, checkpoint, before) {
  for (const name of RECORD_MEMBERS) need(name in fields, `it lacks '${name}'`);
  const { index } = fields;
  need(!before || before.index < index, "it is repeated or out of order");
  const leaf = unbase64(fields.leaf, "its leaf");
  const hash = await leafHash(leaf);
  await verifyInclusion(hash, index, parseProof(fields.proof), checkpoint);

  const split = leaf.indexOf("\n");
  need(split > 0, "its leaf does not have two lines");
  const statement = leaf.slice(split + 1);
  const [header, event] = [object(leaf.slice(0, split), "header"), object(statement, "statement")];
  need(same(header.v, 1n), "it is not of format 1; a newer Deedlog may read it");
  need(same(header.index, index), `its leaf says that it is number ${header.index} in the log`);
  const time = header.recorded_at;
  need(
    isText(time) && STAMP.test(time) && time >= (before?.header.recorded_at ?? ""),
    "its time is malformed, or before that of an earlier record",
  );
  need(
    [event.episode, event.id, event.type, event.agent ?? ""].every(isText) && !("data" in event),
    "its statement is malformed, or holds 'data'",
  );

  let content = null;
  if (fields.salt !== null || fields.content !== null) {
    content = unbase64(fields.content, "its content");
    const commitment = hex(await sha256(unbase64(fields.salt, "its salt", 16) + content));
    need(commitment === event.commitment, "its content is not what was recorded");
  }
  const shown = Object.assign(Object.create(null), event);
  delete shown.commitment;
  delete shown.log;
  if (content) shown.data = object(content, "content");
  need(same(fields.event, shown), "its 'event' is not what was recorded");
  return { index, hash: hex(hash), header, statement, event, content };
}

async function signer({ header, statement, event }, origin) {
  if (header.key == null && header.signature == null) return null;
  const key = unbase64(header.key, "its key", 32);
  const signature = unbase64(header.signature, "its signature", 64);
  need(event.log === origin, "it was signed for another ledger");
  need(
    await isSigned(key, `deedlog/statement/v1\n${statement}`, signature),
    "its signature does not match its statement",
  );
  return key;
}

async function readHead(text, checkpoint, charter) {
  const note = parseNote(text);
  await verifyNote(note, charter.logKey);
  const [, repeated, line] = /^deedlog\/head\/v1\n((?:[^\n]+\n){3})([^\n]+)\n$/.exec(note.text) ?? [];
  need(line, "it is not a note of five lines that begins deedlog/head/v1");
  need(repeated === checkpoint.text, "it was made for another checkpoint");
  const head = parse(line);
  const isHead = (each) => isText(each?.episode) && (each.leaf_hash === null || isText(each.leaf_hash));
  need(
    isListOf(isHead)(head?.heads) && head.heads.length &&
      isListOf(isCount)(head.acts) && isRanges(head.withheld) && isObject(head.members),
    "its last line is malformed",
  );
  for (let at = 0; at < head.heads.length; at += 2) {
    const { episode, leaf_hash } = head.heads[at];
    need(
      leaf_hash !== null && !isReservedEpisode(episode),
      "it names an episode that is reserved or has no record",
    );
    need(
      head.heads[at + 1]?.episode === `deedlog:about:${hex(await sha256(encode(episode)))}`,
      "each episode's head must be followed by that of its conclusions",
    );
  }
  return head;
}

// 7
function checkComplete(records, head) {
  const chains = new Map(head.heads.map(({ episode }) => [episode, { length: 0n, hash: null }]));
  const acts = new Set(head.acts);
  for (const { index, hash, header, event } of records) {
    if (event.episode === LEDGER_EPISODE && acts.delete(index)) continue;
    const chain = chains.get(event.episode);
    need(chain, `Record ${index} does not belong in this bundle`);
    need(
      same(header.seq, chain.length) && header.prev === chain.hash,
      `Record ${index}, number ${header.seq} of its episode, does not follow the one before it; ` +
        `a record of '${event.episode}' is missing, added or changed`,
    );
    chains.set(event.episode, { length: chain.length + 1n, hash });
  }
  need(!acts.size, `Record ${[...acts][0]}, one of the ledger's own, is missing`);
  for (const { episode, leaf_hash } of head.heads) {
    need(
      chains.get(episode).hash === leaf_hash,
      `The episode '${episode}' does not end where the ledger attests: a record is missing or added`,
    );
  }
}

/** Tells whether an index lies in any of the ranges. It must be asked in rising order. */
function rising(ranges) {
  const waiting = ranges.toSorted(([a], [b]) => Number(b - a));
  return (index) => {
    while (waiting.length && waiting.at(-1)[1] < index) waiting.pop();
    return waiting.length > 0 && waiting.at(-1)[0] <= index;
  };
}

// 8
function presence(index, content, erased, withheld) {
  if (content !== null) {
    need(!erased && !withheld, `Record ${index} has content that the ledger left out`);
    return content ? "present" : "none";
  }
  need(
    erased || withheld,
    `The content of record ${index} is missing, but was neither erased nor withheld`,
  );
  return erased ? "erased" : "withheld";
}

// 10, for a verifier that holds no witness's key: the names are only what the notes claim.
async function cosigners(witnessed, latest) {
  need(isListOf((each) => isText(each?.checkpoint))(witnessed), "it is not a list of checkpoints");
  const names = new Set();
  for (const { checkpoint, proof } of witnessed) {
    const old = parseCheckpoint(checkpoint);
    need(old.origin === latest.origin, `a checkpoint is of another log, '${old.origin}'`);
    await verifyConsistency(old, latest, parseProof(proof));
    for (const { name } of old.signatures) if (name !== old.origin) names.add(name);
  }
  return [...names];
}
