"""EB-NeRD (Kruse et al., RecSys Challenge 2024), from its own layout and with its own splits."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from components.data.own_logs.articles import read_articles
from components.data.own_logs.counts import Counts
from components.data.own_logs.destination import COUNTS_FILE, replacing_import
from components.data.own_logs.events import EventTable, in_time_order
from components.data.own_logs.ids import NO_IMPRESSION
from components.data.own_logs.importer import rest_of_catalog
from components.data.own_logs.notes import ImportNotes
from components.data.own_logs.reads import Reads
from components.data.own_logs.settings import TableFormat
from components.data.own_logs.shown import ImpressionTable, shown_impressions
from components.data.own_logs.tables.columns import listed
from components.data.own_logs.tables.files import readable
from components.data.own_logs.writing import SplitWriter
from models.errors import InputError
from serving.files import write_json
from serving.terminal import console

_FOLDERS = {"train": "train", "dev": "validation", "test": "test"}
_BEHAVIORS, _HISTORY = "behaviors.parquet", "history.parquet"
_SHOWN, _CLICKED = "article_ids_inview", "article_ids_clicked"
_NOTES = ImportNotes(submission_name="predictions.txt")
_UNKNOWN = "events on untitled or unknown articles (left out)"


def import_ebnerd(roots: Sequence[Path], form: TableFormat, out: Path) -> list[str]:
    """Write whichever of train, dev and test the folders hold. Returns their names."""
    folders, counts, lines = _find_splits(roots), Counts(), []
    with replacing_import(out) as target:
        tables = dict.fromkeys(folder.parent / "articles.parquet" for folder in folders.values())
        articles = read_articles(list(tables), form, counts)
        if "test" in folders:
            articles = _with_untitled(articles, folders["test"])
        rest = rest_of_catalog(articles, -np.inf, counts)
        reader = _Reader(list(folders.values()), articles, counts)
        known: list[pd.DataFrame] = []
        previous_end = -np.inf
        for name, folder in folders.items():
            history = reader.history(folder)
            if name == "test":
                impressions, clicks = reader.unlabelled(folder), history[:0]
            else:
                impressions, clicks = reader.labelled(folder)
            known = [_merged([*known, history, clicks])]
            writer = SplitWriter(target / name, articles, reader.user_ids)
            writer.write_impressions(
                impressions.batches(), Reads(EventTable(known[0], reader.user_ids, None))
            )
            # A history repeats the clicks of the splits before it, each a few seconds later.
            writer.write_clicks(_merged([history[history["time"] > previous_end], clicks]))
            previous_end = impressions.rows["time"].max()
            is_last = name == list(folders)[-1]
            lines.append(writer.describe(writer.write_articles(_NOTES, rest if is_last else None)))
        counts.show()
        console.print("\n".join(lines))
        write_json(target / COUNTS_FILE, counts)
    return list(folders)


def _find_splits(roots: Sequence[Path]) -> dict[str, Path]:
    """Each split's folder, directly in a root or, as unzipping leaves it, one level down."""
    folders = {}
    for name, theirs in _FOLDERS.items():
        found = [
            file.parent
            for root in roots
            for file in [*root.glob(f"{theirs}/{_BEHAVIORS}")]
            or sorted(root.glob(f"*/{theirs}/{_BEHAVIORS}"))
        ]
        if len(found) > 1:
            raise InputError(
                f"{found[0]} and {found[1]} are both a {theirs} split. Give one edition."
            )
        if found:
            folders[name] = found[0]
    for root in roots:
        if not any(root in folder.parents for folder in folders.values()):
            raise InputError(
                f"{root} has no train/{_BEHAVIORS}, nor one for validation or test. "
                "Give the unzipped folder that holds EB-NeRD's articles.parquet."
            )
    return folders


def _with_untitled(articles: pd.DataFrame, test: Path) -> pd.DataFrame:
    """Adds the test split's unknown candidates, since a submission must rank every one."""
    shown = pc.unique(pc.list_flatten(_read(test / _BEHAVIORS, _SHOWN)[0])).cast(pa.string())
    ids = pd.Index(articles["id"]).union(pd.Index(shown.to_pandas()), sort=False).rename("id")
    flags = dict.fromkeys(("usable", "draft", "deleted"), False)
    texts = dict.fromkeys(("category", "subcategory", "abstract", "url"), "")
    filled = articles.set_index("id").reindex(ids).fillna(flags | texts).reset_index()
    tags = [tags if isinstance(tags, list) else [] for tags in filled["tags"]]
    return filled.astype(dict.fromkeys(flags, bool)).assign(tags=tags)


def _read(path: Path, *columns: str) -> pa.Table:
    """Read these columns of a Parquet file. Raises an `InputError` if one is missing."""
    with readable(path), pq.ParquetFile(path) as file:
        if missing := [name for name in columns if name not in file.schema_arrow.names]:
            raise InputError(f"{path} has no column {listed(missing)}. Download EB-NeRD again.")
        return file.read(list(columns))


class _Reader:
    """Reads the splits' files, with readers and articles as positions in shared lists of ids."""

    def __init__(self, folders: list[Path], articles: pd.DataFrame, counts: Counts) -> None:
        files = [folder / name for folder in folders for name in (_BEHAVIORS, _HISTORY)]
        users = [pc.unique(_read(file, "user_id")[0]).cast(pa.string()) for file in files]
        self._user_ids = pc.unique(pa.chunked_array(users))
        self.user_ids = self._user_ids.to_pandas()
        self._article_ids = pa.array(articles["id"], pa.string())
        self._usable, self._counts = np.append(articles["usable"], False), counts

    def history(self, folder: Path) -> pd.DataFrame:
        """The page views before a split, as clicks."""
        table = _read(folder / _HISTORY, "user_id", "article_id_fixed", "impression_time_fixed")
        columns = {
            "user": np.repeat(_positions(table[0], self._user_ids), _lengths(table[1])),
            "time": _microseconds(pc.list_flatten(table[2])),
        }
        if not np.array_equal(_lengths(table[1]), _lengths(table[2])):
            raise InputError(
                f"{folder / _HISTORY}: a reader's articles and times differ in number."
            )
        columns["impression"] = np.full(len(columns["time"]), NO_IMPRESSION, np.int32)
        return self._events(columns, pc.list_flatten(table[1]), np.ones(len(columns["time"]), bool))

    def labelled(self, folder: Path) -> tuple[ImpressionTable, pd.DataFrame]:
        """Read a labelled split, and return its impressions and their clicks."""
        lists = self._lists(folder)
        table = _read(folder / _BEHAVIORS, _SHOWN, _CLICKED)
        # Each list's articles, and after all lists the clicked ones again.
        lengths = np.concatenate([_lengths(column) for column in table.columns])
        numbers = np.repeat(np.tile(np.arange(len(lists), dtype=np.int32), 2), lengths)
        columns = {name: lists[name].to_numpy()[numbers] for name in ("user", "time")}
        ids = [
            chunk
            for column in table.columns
            for chunk in pc.list_flatten(column).cast(pa.int64()).chunks
        ]
        clicked = np.repeat(np.arange(len(lengths)) >= len(lists), lengths)
        rows = self._events(columns | {"impression": numbers}, pa.chunked_array(ids), clicked)
        impressions = shown_impressions(EventTable(rows, self.user_ids, lists["id"]), self._counts)
        return impressions, _clicks(impressions)

    def unlabelled(self, folder: Path) -> ImpressionTable:
        """Every impression and candidate in the file's order, as a submission needs them."""
        shown = _read(folder / _BEHAVIORS, _SHOWN)[0]
        sizes = _lengths(shown)
        rows = self._lists(folder).assign(start=np.cumsum(sizes) - sizes, size=sizes)
        return ImpressionTable(rows, _positions(pc.list_flatten(shown), self._article_ids), None)

    def _lists(self, folder: Path) -> pd.DataFrame:
        """Read the id, reader and time of each impression in a split."""
        table = _read(folder / _BEHAVIORS, "impression_id", "user_id", "impression_time")
        return pd.DataFrame(
            {
                "id": table[0].cast(pa.string()).to_pandas(),
                "user": _positions(table[1], self._user_ids),
                "time": _microseconds(table[2]),
            }
        )

    def _events(
        self, columns: dict[str, np.ndarray], ids: pa.ChunkedArray, clicked: np.ndarray
    ) -> pd.DataFrame:
        """Build a frame of events on the articles `ids`, in time order, without unusable ones."""
        columns |= {"article": _positions(ids, self._article_ids), "clicked": clicked}
        kept = self._usable[columns["article"]]
        examples = listed(list(map(str, pc.unique(ids.filter(~kept))[:3])))
        self._counts.add(_UNKNOWN, (~kept).sum(), examples)
        if 2 * kept.sum() < len(kept):
            raise InputError(
                f"Most events are on articles that articles.parquet lacks, such as {examples}. "
                "Use the file that came with the splits."
            )
        return in_time_order(columns, kept, self._counts)


def _clicks(impressions: ImpressionTable) -> pd.DataFrame:
    """The clicks of labelled impressions, those of one list in the order of its candidates."""
    places = np.flatnonzero(np.asarray(impressions.clicked))
    lists = impressions.rows.sort_values("start")
    owners = lists[["user", "time"]].take(lists["start"].searchsorted(places, "right") - 1)
    return owners.assign(
        article=impressions.articles[places], impression=np.int32(NO_IMPRESSION), clicked=True
    )


def _merged(frames: list[pd.DataFrame]) -> pd.DataFrame:
    """Merge frames of clicks into one, in time order and without repeats."""
    columns = {name: np.concatenate([frame[name] for frame in frames]) for name in frames[0]}
    return in_time_order(columns, np.ones(len(columns["time"]), bool), Counts())


def _positions(values: pa.ChunkedArray, ids: pa.Array) -> np.ndarray:
    """Each value's position among `ids`, or -1."""
    distinct = pc.unique(values)
    places = pc.index_in(distinct.cast(pa.string()), ids).fill_null(-1)
    return np.asarray(places.take(pc.index_in(values, distinct)))


def _lengths(lists: pa.ChunkedArray) -> np.ndarray:
    return np.asarray(pc.list_value_length(lists).fill_null(0), np.int64)


def _microseconds(times: pa.ChunkedArray) -> np.ndarray:
    return np.asarray(times.cast(pa.timestamp("us"), safe=False).cast(pa.int64()))
