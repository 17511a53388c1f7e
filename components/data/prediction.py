"""The leaderboard's format: `prediction.txt` in a zip, with a line `id [3,1,2]` an impression."""

import io
import itertools
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from components.data.metrics import impression_of, places
from models.errors import InputError

MEMBER = "prediction.txt"
# EB-NeRD's leaderboard has the same format under the second name.
MEMBERS = (MEMBER, "predictions.txt")
MAX_LINE = 1_000_000
_RANKS = re.compile(r" *[0-9]{1,9} *(?:, *[0-9]{1,9} *)*\]")
_EXAMPLE = "Write the impression's id and the rank of each candidate in its order, as in 7 [3,1,2]."


class RankBatch(NamedTuple):
    """The ranks of the candidates of several impressions."""

    ids: Sequence[str]
    counts: np.ndarray
    ranks: np.ndarray  # of all the impressions, end to end


def write_prediction(path: Path, batches: Iterable[RankBatch], name: str = MEMBER) -> None:
    """Write the leaderboard's zip."""
    # A member opened by name is dated 1980, so the same ranks give the same bytes.
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=3) as archive,
        archive.open(name, "w", force_zip64=True) as member,
    ):
        for ids, counts, ranks in batches:
            offsets = np.concatenate([[0], np.cumsum(counts)])
            lists = pa.ListArray.from_arrays(offsets, pa.array(ranks).cast(pa.string()))
            joined = zip(ids, pc.binary_join(lists, ",").to_pylist(), strict=True)
            member.write("".join(f"{id_} [{ranks}]\n" for id_, ranks in joined).encode())


class PredictionReader:
    """Reads a prediction in step with the impressions that it should rank."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.impressions = 0
        # The first line that we can read but the leaderboard, which splits at spaces, cannot.
        self.wrongly_spaced: int | None = None
        self._lines = _numbered_lines(path)

    def take(self, ids: Sequence[str], counts: np.ndarray) -> np.ndarray:
        """Read and check the lines of the next impressions, and return their ranks as one array."""
        numbers, texts = [], []
        for expected, count in zip(ids, counts, strict=True):
            number, line = next(self._lines, (None, ""))
            if number is None:
                raise InputError(
                    f"{self.path} ends after {self.impressions:,} impressions, and has no line for "
                    f"impression {expected}. Write one for every impression of the split."
                )
            numbers.append(number)
            texts.append(self._ranks_in(line, number, expected, count))
            self.impressions += 1
        ranks = np.fromstring(",".join(texts), np.int64, sep=",")
        impression = impression_of(counts)
        wrong = impression[ranks[np.lexsort((ranks, impression))] != places(counts)]
        if len(wrong):
            raise self._error(
                numbers[wrong[0]],
                f"the ranks are not each of 1 to {counts[wrong[0]]} once. "
                "Ranks start at 1, and tied candidates need different ones.",
            )
        return ranks

    def finish(self) -> None:
        """Refuse a prediction that has more lines than the split has impressions."""
        for number, _ in self._lines:
            raise self._error(
                number,
                f"the split has only {self.impressions:,} impressions. "
                "Check that the prediction was made for this split.",
            )

    def _ranks_in(self, line: str, number: int, expected: str, count: int) -> str:
        """Check one line against its impression, and return its comma-separated ranks."""
        name, _, ranks = line.rpartition("[")
        if not name or not _RANKS.fullmatch(ranks):
            raise self._error(number, f"{line[:60]!r} is not an id and its ranks. {_EXAMPLE}")
        if name.strip() != expected:
            raise self._error(
                number,
                f"this is impression {name.strip()[:60]}, but the split's next is {expected}. "
                "Name the split that was predicted, keep its order, and leave no impression out.",
            )
        if (found := ranks.count(",") + 1) != count:
            raise self._error(
                number,
                f"{found} ranks, but impression {expected} has {count} candidates. {_EXAMPLE}",
            )
        if not self.wrongly_spaced and len(line.split()) != 2:
            self.wrongly_spaced = number
        return ranks[:-1]

    def _error(self, number: int, problem: str) -> InputError:
        """Return, for the caller to raise, an error about line `number`."""
        return InputError(f"{self.path}, line {number}: {problem}")


def _numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Each line that is not blank, with its number."""
    try:
        with ExitStack() as stack:
            text = io.TextIOWrapper(_open(path, stack), "utf-8-sig")
            for number in itertools.count(1):
                if not (line := text.readline(MAX_LINE + 1)):
                    return
                if len(line) > MAX_LINE:
                    raise InputError(
                        f"{path}, line {number}: over {MAX_LINE:,} characters. {_EXAMPLE}"
                    )
                if line.strip():
                    yield number, line.strip()
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    # zipfile raises RuntimeError for a password, and for a compression that it lacks.
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"{path} cannot be unzipped ({error}). Zip {MEMBER} again.") from None
    except OSError as error:
        raise InputError(
            f"{path}: {error.strerror}. Give a {MEMBER}, or a zip that holds one."
        ) from None


def _open(path: Path, stack: ExitStack) -> IO[bytes]:
    """Open a prediction file, or the one inside a zip. `stack` closes it."""
    if path.suffix.lower() != ".zip":
        return stack.enter_context(path.open("rb"))
    archive = stack.enter_context(zipfile.ZipFile(path))
    members = [name for name in archive.namelist() if PurePosixPath(name).name in MEMBERS]
    if len(members) != 1:
        raise InputError(
            f"{path} holds {len(members)} files named {MEMBER}. Zip exactly one, under that name."
        )
    return stack.enter_context(archive.open(members[0]))
