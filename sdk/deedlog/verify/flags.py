"""Help for the flags that the SDK's command and the full command line share."""

EVIDENCE = "A bundle, a packet's auditor view, or the folder of a report's evidence."
KEY = "The log's verifier key, or a file that holds it. Any earlier key of the log will do."
POLICY = "A C2SP tlog-policy file: the logs and witnesses that you trust, and their quorum."
AGENT_KEY = "An agent's public key. Each of its records must be signed with one that you give."
STATE = "Remembers the checkpoint, so that the next audit catches a rollback or a fork."
BUNDLE = "Also check that this bundle was as complete as the ledger attested."
