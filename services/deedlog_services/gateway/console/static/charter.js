// Which key may write what at one position in the log (docs/reference/formats.md).
// It holds the rules that a bundle can show: a bundle has every key record, but no holds.

import { isListOf, isObject, isRanges, isText, need } from "./json.js";
import { encode, isSigned, parseKey, unbase64 } from "./proofs.js";

export const LEDGER_EPISODE = "deedlog:ledger";
export const isReservedEpisode = (name) => name.startsWith("deedlog:");

const isReserved = (type) =>
  ["evaluation", "explanation", "packet", "span"].includes(type) || type.startsWith("ledger.");
const mayWrite = ({ types }, type) =>
  types.includes(type) || types.includes(`${type.split(".")[0]}.*`);
const rawKey = (text) => unbase64(text, "a key", 32);

const AFTER_RETIREMENT = [
  "access", "erasure", "hold", "release", "retention", "revocation", "continued",
].map((act) => `ledger.${act}`);

const SERVICE = { name: isText, key: isText, types: isListOf(isText) };
const fits = (form) => (value) =>
  isObject(value) && Object.entries(form).every(([name, test]) => test(value[name]));
const FACTS = new Map([
  ["ledger.created", fits({ origin: isText, log_key: isText, keys: isListOf(fits(SERVICE)) })],
  ["ledger.service_key", fits(SERVICE)],
  ["ledger.agent_key", fits({ agent: isText, key: isText })],
  ["ledger.revocation", fits({ key: isText })],
  ["ledger.log_key", fits({ log_key: isText, signature: isText })],
  ["ledger.continued", fits({ log_key: isText, previous: isText })],
  ["ledger.erasure", fits({ indexes: isRanges })],
]);

function factsOf({ type, facts }) {
  need(FACTS.get(type)(facts), `the facts of '${type}' are malformed`);
  return facts;
}

export class Charter {
  services = new Map();
  agents = new Map();
  mustSign = new Set();
  revoked = new Set();
  continues = []; // the origins that restores left behind
  erased = [];
  retired = false;

  static async create(event) {
    need(
      event.type === "ledger.created" && event.episode === LEDGER_EPISODE,
      "the log does not begin with a 'ledger.created' record",
    );
    const facts = factsOf(event);
    const charter = new Charter();
    charter.logKeys = [await parseKey(facts.log_key)]; // each vouched for by the one before
    need(facts.origin === charter.origin, "its origin is not the name of the log's key");
    for (const service of facts.keys) charter.services.set(rawKey(service.key), service);
    return charter;
  }

  get logKey() {
    return this.logKeys.at(-1);
  }

  get origin() {
    return this.logKey.name;
  }

  /** What a valid signature under `key` shows. Only "agent" is the agent's own word. */
  authorship(event, key) {
    if (key === null) return { signed: "unsigned" };
    if (key === this.logKey.public) return { signed: "ledger" };
    const service = this.services.get(key);
    if (service && mayWrite(service, event.type)) {
      return { signed: isReserved(event.type) ? "service" : "relayed", signer: service.name };
    }
    const agent = this.agents.get(key);
    if (agent && (event.agent ?? agent) === agent) return { signed: "agent", signer: agent };
    return { signed: "unregistered" };
  }

  /** Refuse an event that `key`, or an unsigned publisher, may not write here. Then move past it. */
  async admit(event, key) {
    const { type, episode, agent } = event;
    const by = this.authorship(event, key);
    need(!this.retired || AFTER_RETIREMENT.includes(type), "the ledger was retired before it");
    need(!this.revoked.has(key), "the key that signed it has been revoked");
    if (!isReserved(type)) {
      need(!isReservedEpisode(episode), "episodes that begin 'deedlog:' are reserved");
      const cites = event.facts != null || event.evidence?.length || event.quotes?.length;
      need(
        !cites || this.services.has(key),
        "'facts', 'evidence' and 'quotes' are reserved for Deedlog's services",
      );
      need(
        !this.mustSign.has(agent) || ["agent", "relayed"].includes(by.signed),
        `the agent '${agent}' must sign with a key that is registered for it`,
      );
      return by;
    }
    need(
      by.signed === "service" || (by.signed === "ledger" && type === "ledger.erasure"),
      `the type '${type}' is reserved for Deedlog's services`,
    );
    const belongs =
      episode === LEDGER_EPISODE
        ? type.startsWith("ledger.")
        : isReservedEpisode(episode) && !FACTS.has(type);
    need(belongs, `a record of type '${type}' does not belong in '${episode}'`);
    if (FACTS.has(type)) await this.#apply(type, factsOf(event));
    this.retired ||= type === "ledger.retired";
    return by;
  }

  async #apply(type, facts) {
    need(type !== "ledger.created", "'ledger.created' is not an act that can be repeated");
    if (type === "ledger.service_key") {
      this.services.set(this.#unused(rawKey(facts.key)), facts);
    } else if (type === "ledger.agent_key") {
      this.agents.set(this.#unused(rawKey(facts.key)), facts.agent);
      this.mustSign.add(facts.agent);
    } else if (type === "ledger.revocation") {
      this.#revoke(rawKey(facts.key), facts.allow_unsigned === true);
    } else if (type === "ledger.erasure") {
      for (const [first, last] of facts.indexes) {
        need(first <= last, "a range of indexes cannot end before it begins");
        this.erased.push([first, last]);
      }
    } else {
      await this.#succeed(type === "ledger.continued", facts);
    }
  }

  #unused(key) {
    const known = [this.revoked, this.agents, this.services].some((keys) => keys.has(key));
    need(!known && key !== this.logKey.public, "that key is already registered, or revoked");
    return key;
  }

  #revoke(key, allowUnsigned) {
    const agent = this.agents.get(key);
    need(this.agents.delete(key) || this.services.delete(key), "that key is not registered");
    need(
      [...this.services.values()].some((service) => mayWrite(service, "ledger.service_key")),
      "that is the operator's last key",
    );
    this.revoked.add(key);
    if (allowUnsigned && ![...this.agents.values()].includes(agent)) this.mustSign.delete(agent);
  }

  async #succeed(restored, facts) {
    const next = await parseKey(facts.log_key);
    this.#unused(next.public);
    this.revoked.add(this.logKey.public);
    if (restored) {
      need(
        facts.previous === this.origin && next.name !== this.origin,
        `a continuation leads from ${this.origin} to a new origin`,
      );
      this.continues.push(facts.previous);
      this.logKeys = [next];
      return;
    }
    const signature = unbase64(facts.signature, "the handover's signature", 64);
    const message = encode(`deedlog/handover/v1\n${facts.log_key}\n`);
    need(
      next.name === this.origin && (await isSigned(this.logKey.public, message, signature)),
      "the log's next key is not vouched for by the key before it",
    );
    this.logKeys.push(next);
  }
}
