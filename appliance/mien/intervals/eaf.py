"""ELAN's own XML format, .eaf."""

import itertools
from collections.abc import Iterator
from urllib.parse import unquote
from xml.etree import ElementTree as ET

import numpy as np

from mien.core.errors import MienError
from mien.intervals.types import Interval, MediaFile, Observation, Tier

Bounds = tuple[float, float]
"""Start and end, in milliseconds."""


def parse_eaf(name: str, data: bytes) -> Observation:
    try:
        root = ET.fromstring(data)
        if root.tag != "ANNOTATION_DOCUMENT":
            raise ValueError(f"its root element is {root.tag}")
        media_files = [
            MediaFile(unquote(element.get("MEDIA_URL", "")), -int(element.get("TIME_ORIGIN", 0)) / 1000)
            for element in root.iterfind("HEADER/MEDIA_DESCRIPTOR")
        ]
        observation = Observation(media_files=media_files, is_tiered=True)
        bounds = _compute_bounds(root)
        for tier_element in root.iterfind("TIER"):
            tier = Tier(tier_element.attrib["TIER_ID"], tier_element.get("PARTICIPANT", ""))
            observation.declared_tiers.append(tier)
            for element in tier_element.iterfind("ANNOTATION/*"):
                start, end = bounds[element]
                value = element.findtext("ANNOTATION_VALUE", "").strip()
                observation.intervals.append(
                    Interval(start / 1000, end / 1000, tier.name, (value,), "", tier.participant)
                )
    except (ET.ParseError, LookupError, ValueError) as error:
        raise MienError(f"{name}: cannot be read as an ELAN file: {error}") from error
    return observation


def _compute_bounds(root: ET.Element) -> dict[ET.Element, Bounds]:
    """The times of all annotations. As in ELAN, subdivisions without times share their parent's duration equally."""
    slot_times = {
        slot.attrib["TIME_SLOT_ID"]: float(slot.attrib["TIME_VALUE"])
        for slot in root.iter("TIME_SLOT")
        if slot.get("TIME_VALUE")
    }
    bounds: dict[ET.Element, Bounds] = {}
    sibling_groups: dict[tuple[ET.Element, str], list[ET.Element]] = {}
    for tier in root.iterfind("TIER"):
        aligned = tier.findall("ANNOTATION/ALIGNABLE_ANNOTATION")
        slot_pairs = [(element.attrib["TIME_SLOT_REF1"], element.attrib["TIME_SLOT_REF2"]) for element in aligned]
        slot_times.update(_interpolate_slots([*dict.fromkeys(itertools.chain(*slot_pairs))], slot_times))
        for element, (start_slot, end_slot) in zip(aligned, slot_pairs, strict=True):
            bounds[element] = slot_times[start_slot], slot_times[end_slot]
        for element in tier.iterfind("ANNOTATION/REF_ANNOTATION"):
            sibling_groups.setdefault((tier, element.attrib["ANNOTATION_REF"]), []).append(element)
    elements = {element.get("ANNOTATION_ID"): element for element in root.iterfind("TIER/ANNOTATION/*")}
    while sibling_groups:
        resolvable = [key for key in sibling_groups if elements.get(key[1]) in bounds]
        if not resolvable:
            raise ValueError(f"the referenced annotation {next(iter(sibling_groups))[1]} has no time")
        for key in resolvable:
            siblings = sibling_groups.pop(key)
            edges = np.linspace(*bounds[elements[key[1]]], len(siblings) + 1).tolist()
            bounds.update(zip(siblings, itertools.pairwise(edges), strict=True))
    return bounds


def _interpolate_slots(slots: list[str], slot_times: dict[str, float]) -> Iterator[tuple[str, float]]:
    """Times for one tier's `slots`, which are in order."""
    timed = [(index, slot_times[slot]) for index, slot in enumerate(slots) if slot in slot_times]
    if timed:
        yield from zip(slots, np.interp(range(len(slots)), *np.transpose(timed)).tolist(), strict=True)
