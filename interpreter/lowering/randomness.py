"""Keyed random bits. Each thing that draws has its own SplitMix64 sequence, read at the step.

The sequence starts from a hash of the subject, the draw's name and its indices, so no draw depends
on any other. SplitMix64 is from Steele, Lea and Flood (2014), with Vigna's constants.
"""

from hashlib import blake2b
from itertools import takewhile

from ..native.builder import Operand, Value
from .unit import Env, Unit

GOLDEN = 0x9E3779B97F4A7C15


def hashed(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest(), "little", signed=True)


def mix(bits: Value) -> Value:
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB
    return bits ^ (bits >> 31)


def output(seed: Value, position: Operand) -> Value:
    """Number `position`, from 0, of the SplitMix64 sequence with this seed."""
    return mix(seed + (seed.builder.value(position) + 1) * GOLDEN)


def bits(name: str, env: Env) -> Value:
    """The 64 bits of one draw."""
    unit, b, clocks = env.unit, env.b, env.unit.model.clocks
    known = tuple(int(each.low) for each in takewhile(lambda each: each.known, env.keys))
    key = (env.prefix + name, known)
    if key not in unit.streams:
        unit.streams[key] = b.slot("stream", "subject")
    stream = b.load(unit.streams[key])
    for index in env.keys[len(known) :]:
        stream = output(stream, index)
    if env.occasion:
        return output(stream, b.load(unit.cell("occasion")))
    # A closing look and the first look after it share a step's number, but not a position.
    return output(stream, b.load(unit.slot(clocks.step)) * 2 + b.load(unit.slot(clocks.first_look)))


def rekey(unit: Unit) -> None:
    """Start the sequence of everything that draws, from the subject's key."""

    def fill() -> None:
        subject = unit.b.load(unit.cell("subject", "subject"))
        for (name, known), slot in unit.streams.items():
            stream = mix(subject ^ hashed(name))
            for index in known:
                stream = output(stream, index)
            unit.b.store(slot, stream)

    unit.b.later(fill)


def fraction(drawn: Value) -> Value:
    """A real that is at least 0 and below 1."""
    return drawn.builder.op("real", drawn >> 11) * 2.0**-53
