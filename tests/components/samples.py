"""A small split in MIND's format, and ways to run the data steps on it."""

import json
import tempfile
import zipfile
from pathlib import Path

import pandas as pd

from components.data.mind.source import BEHAVIORS, ENTITIES, NEWS
from components.data.splits import Split
from components.example_gen import example_gen
from components.statistics_gen.step import statistics_gen
from components.support.settings import BeamOptions

LOCAL = BeamOptions()


def mentions(*ids):
    return json.dumps([{"Label": "A name", "WikidataId": id_} for id_ in ids])


def vector(id_, value, size=100):
    return f"{id_}\t" + f"{value}\t" * size


def text_of(*lines):
    return "".join(line + "\n" for line in lines)


CLEAN = {
    BEHAVIORS: text_of(
        "7\tU1\t11/9/2019 9:05:58 AM\tN1 N2\tN3-1 N4-0",
        "3\tU2\t11/10/2019 12:00:00 AM\t\tN5-0 N3-0 N6-1",
        "12\tU1\t11/9/2019 12:30:00 PM\tN1 N2\tN4-1 N5-1 N6-0",
        "4\tU3\t11/11/2019 11:59:59 PM\tN2 N99 N1 N4\tN6-0 N3-0",
        "9\tU4\t11/10/2019 1:00:00 PM\tN1\tN3-1 N5-0",
    ),
    NEWS: text_of(
        f"N1\tsports\ttennis\tAce wins\tA long match\thttp://a/1\t{mentions('Q1')}\t{mentions('Q2')}",
        'N2\tnews\tworld\t"Never closed, he says\t\thttp://a/2\t[]\t[]',
        "N3\tnews\tworld\tNA\tnull\t\t\t",
        f"N4\tsports\tgolf\tAce wins\t\thttp://a/4\t{mentions('Q1', 'Q3')}\t",
        "N5\tfood\tcafés\tCafé in Москва, 東京\t\t\t\t",
        "N6\tnews\tworld\tnull\t\t\t\t",
    ),
    ENTITIES: text_of(vector("Q1", 0.5), vector("Q2", -0.25)),
}


def write_folder(folder, files=CLEAN):
    """A file's contents are text, bytes, or None to leave it out."""
    folder.mkdir(parents=True)
    for name, data in files.items():
        if data is not None:
            (folder / name).write_bytes(data.encode() if isinstance(data, str) else data)
    return folder


def write_zip(path, files=CLEAN, inner=""):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(inner + name, data)
    return path


def edited(name, old, new):
    assert old in CLEAN[name]
    return CLEAN | {name: CLEAN[name].replace(old, new)}


def run_step(component, parent, beam=LOCAL, **inputs):
    out = Path(tempfile.mkdtemp(dir=parent))
    component(**inputs, beam=beam, out=out)
    return out


def converted(parent, files=CLEAN):
    """ExampleGen's `Split` for these files."""
    source = write_folder(Path(tempfile.mkdtemp(dir=parent)) / "logs", files)
    return Split(run_step(example_gen, parent, source=source))


def described(parent, **splits):
    folders = {name: split.folder for name, split in splits.items()}
    out = run_step(statistics_gen, parent, splits=folders)
    return json.loads((out / "statistics.json").read_text())


def impressions_of(split):
    return pd.concat(split.impressions(), ignore_index=True)


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}
