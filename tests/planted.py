"""Searching files for the ids and values that a test planted in its trial."""

import base64
import html
import os
import re
import shutil
import subprocess
import zlib

import numpy as np
import xarray as xr


def contents(path):
    """A file's bytes, with whatever is packed inside it, and its arrays' numbers."""
    raw = path.read_bytes()
    arrays = []
    if path.suffix == ".nc":
        nodes = list(xr.load_datatree(path).subtree)
        raw += str([node.attrs for node in nodes]).encode()
        arrays = [v.to_numpy().ravel() for node in nodes for v in node.variables.values()]
        raw += " ".join(str(item) for a in arrays if a.dtype.kind in "OU" for item in a).encode()
    if path.suffix == ".pdf":
        streams = re.findall(rb"stream\n(x.*?)\nendstream", raw, re.DOTALL)
        if shutil.which("pdftotext"):  # Its text is stored as glyphs.
            raw += subprocess.check_output(["pdftotext", path, "-"])
        raw += b"".join(zlib.decompressobj().decompress(stream) for stream in streams)
    if path.suffix == ".html":
        raw = html.unescape(raw.decode()).encode()
        raw += b"".join(map(base64.b64decode, re.findall(rb"base64,([\w+/=]+)", raw)))
    # Random draws come near any value by chance, so only what is not a draw is searched.
    numbers = [a for a in arrays if a.dtype.kind == "f" and a.size < 200]
    written = [float(number) for number in re.findall(rb"\d+\.\d{5,}", raw)]
    return raw, np.concatenate([written, *numbers])


def leaks(folder, table):
    """The files that hold an id, or a number of the table, whose numbers have 7 decimals."""
    planted = np.unique(table.select_dtypes(float).abs())
    planted = planted[planted != planted.round(4)]
    found = set()
    for path in filter(lambda path: path.is_file(), folder.rglob("*")):
        raw, numbers = contents(path)
        if (
            b"ZQX-" in raw + os.fsencode(path.relative_to(folder))
            or np.isin(numbers.round(7), planted).any()
        ):
            found.add(path.relative_to(folder).as_posix())
    return found
