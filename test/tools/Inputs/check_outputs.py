"""Parses each file by its extension, and checks that it holds nothing but data and drawing."""

import argparse
import csv
import json
import math
import re
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

SVG_TAGS = {"svg", "rect", "circle", "polyline", "polygon", "text", "title"}
HTML_TAGS = {"html", "head", "meta", "style", "body", "h1", "h2", "p", "div", "b", "ol", "li"}
HTML_TAGS |= {"table", "tr", "th", "td", "details", "summary", "dl", "dt", "dd"}


class Page(HTMLParser):
    def __init__(self):
        super().__init__()
        self.texts = []

    def handle_starttag(self, tag, attrs):
        assert tag in HTML_TAGS | SVG_TAGS, tag
        assert not any(re.match("on|src|href", name) for name, _ in attrs), attrs

    def handle_data(self, data):
        assert "url(" not in data and "@import" not in data
        self.texts.append(data)


def html(text):
    page = Page()
    page.feed(text)
    assert "<svg" in text
    return page.texts


def svg(text):
    root = ElementTree.fromstring(text)
    for element in root.iter():
        assert element.tag.split("}")[1] in SVG_TAGS
        for name, limit in {"x": "width", "cx": "width", "y": "height", "cy": "height"}.items():
            assert 0 <= float(element.get(name, 0)) <= float(root.get(limit)), element.attrib
        assert all(math.isfinite(float(n)) for n in re.findall("[^ ,]+", element.get("points", "")))
    return list(root.itertext())


def table(text):
    rows = list(csv.reader(text.splitlines()))
    assert len(rows) > 1 and len({len(row) for row in rows}) == 1
    cells = [cell for row in rows for cell in row]
    assert not any(cell.startswith(("=", "+", "-", "@")) for cell in cells)
    return cells


def report(text):
    source = json.loads(text)["kernels"][0]["source"]
    assert source.endswith("\n\\ }\ufffd")
    return [source]


parser = argparse.ArgumentParser()
parser.add_argument("--holds", default="")
parser.add_argument("files", nargs="+", type=Path)
arguments = parser.parse_args()
for path in arguments.files:
    read = {".html": html, ".svg": svg, ".csv": table, ".json": report}[path.suffix]
    assert any(arguments.holds in text for text in read(path.read_text("utf-8"))), path
