"""The codes of what can stop a run."""

FAULTS = (
    "bad-index",
    "division-by-zero",
    "double-write",
    "invalid-probability",
    "limit",
    "mechanism-failed",
    "out-of-domain",
    "overflow",
    "undefined",
)
