"""Parses Green Button's Atom feed of NAESB ESPI resources, which are tied together by their links."""

import io
from array import array
from dataclasses import dataclass, field
from xml.etree.ElementTree import ParseError

import numpy as np
from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser

from meterlens_gateway.imports.readers.journal import Progress
from meterlens_gateway.imports.readers.limits import MAX_NESTING, MAX_ROW_BYTES, MAX_XML_BYTES
from meterlens_gateway.imports.readers.parts import Document
from meterlens_gateway.imports.readers.refusals import NoData
from meterlens_shared.errors import InvalidInput, TooLarge
from meterlens_shared.series.arrays import Quality

RESOURCES = {"UsagePoint", "MeterReading", "ReadingType", "IntervalBlock"}
# Of a ReadingType, but for `kind`, which a ServiceCategory has too.
FIELDS = {
    *("kind", "uom", "powerOfTenMultiplier", "flowDirection", "accumulationBehaviour", "intervalLength"),
    *("commodity", "dataQualifier", "defaultQuality", "phase", "tou", "cpp", "consumptionTier"),
}
# QualityOfReading. Any other code, such as mixed or normalised for weather, is no plain measurement.
QUALITIES = {
    **dict.fromkeys(("0", "14", "17", "18", "19"), Quality.ACTUAL),  # valid, raw, validated, verified, revenue
    **dict.fromkeys(("7", "11"), Quality.SUBSTITUTED),  # edited, derived
    "10": Quality.IMPLAUSIBLE,  # questionable
}
# The buckets that a ReadingType, or a single reading, may put its energy in.
BUCKETS = ("tou", "cpp", "consumptionTier")
MAX_ENTRIES = 500_000
MAX_LINKS = 2_000_000
READING_COLUMNS = ("start", "duration", "value", *BUCKETS, "quality", "number")


@dataclass(slots=True)
class FeedEntry:
    resource: str = ""
    link: str = ""
    up: str = ""
    related: list[str] = field(default_factory=list)
    fields: dict[str, str] = field(default_factory=dict)
    readings: array = field(default_factory=lambda: array("d"))  # READING_COLUMNS, reading after reading


def parse_number(text: str | None) -> float:
    """Parse a number, giving NaN for no text and infinity for text that is no number."""
    try:
        return float(text or "nan")
    except ValueError:
        return np.inf


def quality_of_code(code: str) -> Quality:
    return QUALITIES.get(code, Quality.ESTIMATED)


class _FeedParser:
    """Takes the parser's events, and keeps no tree."""

    def __init__(self) -> None:
        self.entries: list[FeedEntry] = []
        self.events = 0
        self._entry = FeedEntry()
        self._text = ""
        self._reading: dict[str, float] | None = None
        self._path: list[str] = []
        self._first_of_entry = 0
        self._readings = self._links = 0

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        name = tag.rpartition("}")[2]
        self._path.append(name)
        self._text = ""
        self.events += 1
        if len(self._path) > MAX_NESTING:
            raise TooLarge(f"The XML is nested more than {MAX_NESTING} deep, which Green Button never is.")
        if name == "IntervalReading":
            self._reading = {}
        elif name == "entry":
            self._entry = FeedEntry()
            self._first_of_entry = len(self.entries)
        elif name == "link":
            self._add_link(attributes.get("rel"), attributes.get("href", "").strip().rstrip("/"))
        elif name in RESOURCES and (name != self._entry.resource or name == "IntervalBlock"):
            if name == self._entry.resource:  # one entry may hold many blocks, each with its own period
                self._entry = FeedEntry(link=self._entry.link, up=self._entry.up)
            elif self._entry.resource:
                self._entry = FeedEntry()
            self._entry.resource = name
            self.entries.append(self._entry)
        if len(self.entries) > MAX_ENTRIES or self._links > MAX_LINKS:
            raise TooLarge(f"The feed has over {MAX_ENTRIES:,} entries or {MAX_LINKS:,} links. Send it in parts.")

    def _add_link(self, relation: str | None, target: str) -> None:
        self._links += 1
        if relation in ("self", "up"):
            # Links may follow the content, and then hold for all of its blocks.
            for entry in [self._entry, *self.entries[self._first_of_entry :]]:
                if entry.resource == self._entry.resource:
                    setattr(entry, "link" if relation == "self" else "up", target)
        elif relation == "related":
            self._entry.related.append(target)

    def data(self, text: str) -> None:
        if len(self._text) < 200:
            self._text += text.strip()

    def end(self, _: str) -> None:
        name = self._path.pop()
        reading = self._reading
        if reading is None:
            parent = self._path[-1] if self._path else ""
            if (name in FIELDS and parent in ("ReadingType", "ServiceCategory")) or (
                name in ("start", "duration") and parent == "interval"
            ):
                self._entry.fields[name] = self._text
        elif name == "IntervalReading":
            self._readings += 1
            numbers = (reading.get(column, np.nan) for column in READING_COLUMNS[:-1])
            self._entry.readings.extend([*numbers, self._readings])
            self._reading = None
        elif name == "quality":
            if self._text:
                reading[name] = max(reading.get(name, 0), quality_of_code(self._text))
        elif name in READING_COLUMNS:
            reading[name] = parse_number(self._text)


def read_entries(document: Document, progress: Progress) -> list[FeedEntry]:
    size = document.source.size
    feed = _FeedParser()
    if size > MAX_XML_BYTES:
        raise TooLarge(f"XML may be {MAX_XML_BYTES // 2**20:,} MiB at most. Send it in parts.")
    parser = DefusedXMLParser(target=feed, forbid_dtd=True)
    try:
        with document.source.open() as raw, io.TextIOWrapper(raw, document.interpretation.encoding) as file:
            block = file.read(MAX_ROW_BYTES).lstrip("\ufeff \t\n")
            while block:
                events = feed.events
                parser.feed(block)
                if feed.events == events and len(block) == MAX_ROW_BYTES:
                    raise TooLarge("The XML has an element of over 1 MiB, which Green Button never has.")
                progress(raw.tell() / size)
                block = file.read(MAX_ROW_BYTES)
        parser.close()
    except DefusedXmlException as error:
        raise InvalidInput("The XML declares a document type or entities, which are not read. Remove them.") from error
    except (ParseError, UnicodeError) as error:
        raise NoData(f"The file is not well-formed XML ({error}). Download it again.") from error
    return feed.entries


class EntryLinks:
    """Finds the entry of one resource that another belongs to."""

    def __init__(self, entries: list[FeedEntry], resource: str) -> None:
        self.resource = resource
        self.all = [entry for entry in entries if entry.resource == resource]
        self.by_link = {link: entry for entry in self.all for link in (*entry.related, entry.link) if link}

    def parent_of(self, child: FeedEntry) -> FeedEntry | None:
        """Find the entry that `child` links up to."""
        links = [child.up, child.link, child.link.rpartition("/")[0], child.link.rsplit("/", 2)[0]]
        return self.among(links)

    def among(self, links: list[str]) -> FeedEntry | None:
        """Find the entry that one of these links names, or else the only one that there is."""
        found = next((self.by_link[link] for link in links if link in self.by_link), None)
        if found is None and len({(entry.link, *entry.fields.items()) for entry in self.all}) > 1:
            raise InvalidInput(f"The feed's links do not say which {self.resource} some readings belong to.")
        return found or next(iter(self.all), None)
