"""The stated limits on input. Past one, a spec is refused with a `limit` error."""

FILE_BYTES = 1_000_000
DATA_BYTES = 20_000_000
NESTING = 200
FILE_DEPTH = 32
CELLS = 20_000_000
"""In one array, in all of a replicate's state, and in the rounds of one nest of loops."""
TERMS = 200_000
"""In one expression, with the definitions that it uses written out."""
RESULT_CELLS = 200_000_000
"""In one measure of one replicate."""
ROUNDS = 100
"""Of a `repeat` around phases."""
CONDITIONS = 4096
SWEEP_VALUES = 100_000
STEPS = 2**40
REPLICATES = 10**9
