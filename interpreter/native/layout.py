"""Gives each slot its place in the buffer."""

from collections.abc import Sequence
from dataclasses import dataclass

from .ir import IN_BUFFER, LANES, Region, Slot

SHOWN = 3
"""The buffer starts with this many cells, for the values that a fault shows."""


@dataclass(frozen=True)
class Layout:
    size: int
    regions: dict[Region, range]
    saved: int
    """Where a snapshot is kept."""


def lay_out(slots: Sequence[Slot]) -> Layout:
    """Small slots come first in each region, and what is read as vectors starts on a cache line."""
    end, regions = SHOWN, {}
    for region in IN_BUFFER:
        start = end
        held = [s for s in slots if s.region == region or (s.region, region) == ("heap", "book")]
        for slot in sorted(held, key=lambda slot: slot.size * slot.lanes):
            slot.offset = end + -end % LANES * (slot.lanes > 1 or slot.size > 2 * LANES)
            end = slot.offset + slot.size * slot.lanes
        regions[region] = range(start, end)
    return Layout(end + regions["cursor"].stop + LANES * LANES, regions, end)
