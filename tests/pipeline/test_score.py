import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from components.data.metrics import impression_metrics, ranks, summarise
from components.data.prediction import MAX_LINE, PredictionReader, RankBatch, write_prediction
from models.errors import InputError
from pipeline.score import score

CANDIDATES = {"7": "N1-1 N2-1 N3-0", "3": "N1-0 N2-0", "x-9": "N1-1 N2-0 N3-0 N4-1"}
PREDICTION = "7 [1,2,3]\n3 [2,1]\nx-9 [1,2,3,4]\n"
seeded = settings(derandomize=True, max_examples=40, deadline=None, database=None)


def write_behaviors(folder, candidates):
    rows = (f"{id_}\tU1\t11/9/2019 9:05:58 AM\t\t{ids}\n" for id_, ids in candidates.items())
    (folder / "behaviors.tsv").write_text("".join(rows))
    return folder / "behaviors.tsv"


@pytest.fixture
def check(tmp_path):
    def run(contents, name="prediction.txt", candidates=CANDIDATES):
        (tmp_path / name).write_bytes(
            contents if isinstance(contents, bytes) else contents.encode()
        )
        return score(write_behaviors(tmp_path, candidates), tmp_path / name)

    return run


def zipped(tmp_path, members):
    with zipfile.ZipFile(tmp_path / "made.zip", "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return (tmp_path / "made.zip").read_bytes()


def test_the_command_prints_json_without_tensorflow(tmp_path):
    write_behaviors(tmp_path, CANDIDATES)
    (tmp_path / "ranks.txt").write_text(PREDICTION)
    command = [
        sys.executable,
        "-Ximporttime",
        "-m",
        "pipeline.score",
        tmp_path,
        tmp_path / "ranks.txt",
    ]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    printed = json.loads(done.stdout)
    assert (printed["auc"], printed["mrr"]) == (0.75, (0.75 + 0.625) / 2)
    assert (printed["impressions"], printed["skipped"]) == (2, 1)
    assert "pandas" in done.stderr
    assert "tensorflow" not in done.stderr
    assert "apache_beam" not in done.stderr


def test_files_as_people_save_them(check, tmp_path, capsys):
    expected = check(PREDICTION)
    assert check("\ufeff" + PREDICTION.replace("\n", " \r\n\r\n").rstrip()) == expected
    members = {"run/prediction.txt": PREDICTION, "__MACOSX/run/._prediction.txt": "\0"}
    assert check(zipped(tmp_path, members), "Entry.ZIP") == expected
    assert not capsys.readouterr().err
    assert check(PREDICTION.replace("2,1", "2, 1")) == expected
    assert "cannot read line 2" in capsys.readouterr().err


def test_a_submission_is_checked_against_an_unlabelled_split(check):
    unlabelled = {"1": "N1 N2", "2": "N3"}
    assert check("1 [2,1]\n2 [1]", candidates=unlabelled) == {"labelled": False, "checked": 2}
    with pytest.raises(InputError, match="no line for impression 2"):
        check("1 [2,1]", candidates=unlabelled)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[2,1]", "[2,1,3]", "line 2: 3 ranks, but impression 3 has 2"),
        ("[2,1]", "[1,1]", "line 2: the ranks are not each of 1 to 2"),
        ("[2,1]", "[1,0]", "line 2: the ranks are not"),
        ("[2,1]", "[0.3,0.1]", "line 2: .* is not an id and its ranks"),
        ("[2,1]", "[]", "line 2: .* is not an id and its ranks"),
        ("[2,1]", f"[1,{10**30}]", "line 2: .* is not an id and its ranks"),
        ("3 [2,1]\n", "", "line 2: this is impression x-9, but the split's next is 3"),
        ("4]\n", "4]\n5 [1]\n", "line 4: the split has only 3 impressions"),
        (PREDICTION, "", "ends after 0 impressions"),
        pytest.param("[2,1]", "1," * MAX_LINE, "line 2: over 1,000,000", id="long"),
    ],
)
def test_a_wrong_prediction_is_explained(check, old, new, message):
    with pytest.raises(InputError, match=message):
        check(PREDICTION.replace(old, new))


def test_a_wrong_file_is_explained(check, tmp_path):
    with pytest.raises(InputError, match="not UTF-8"):
        check(PREDICTION.encode("utf-16"))
    with pytest.raises(InputError, match="cannot be unzipped"):
        check(PREDICTION, "prediction.zip")
    with pytest.raises(InputError, match="0 files named prediction.txt"):
        check(zipped(tmp_path, {"ranks.txt": PREDICTION}), "prediction.zip")
    with pytest.raises(InputError, match="No such file"):
        score(tmp_path, tmp_path / "absent.txt")


@seeded
@given(st.lists(st.lists(st.booleans(), min_size=1, max_size=15), min_size=1, max_size=6))
def test_our_own_prediction_scores_as_its_scores_do(tmp_path_factory, impressions):
    folder = tmp_path_factory.mktemp("own")
    ids, counts = [f"{n}" for n in range(len(impressions))], np.array([*map(len, impressions)])
    listed = [" ".join(f"N{n}-{int(y)}" for n, y in enumerate(labels)) for labels in impressions]
    scores = np.random.default_rng(0).normal(size=counts.sum())
    write_prediction(
        folder / "prediction.zip", [RankBatch(ids, counts, ranks(scores, counts, ids))]
    )
    found = score(
        write_behaviors(folder, dict(zip(ids, listed, strict=True))), folder / "prediction.zip"
    )
    assert found == pytest.approx(
        summarise(impression_metrics(scores, np.hstack(impressions), counts))
    )


@seeded
@given(st.sampled_from(["", "7 [", "7 [2,"]), st.text("127 ,[]-.\t\n\0٣", max_size=6))
def test_any_text_is_a_permutation_or_an_input_error(tmp_path_factory, start, rest):
    path = tmp_path_factory.mktemp("any") / "prediction.txt"
    path.write_text(f"{start}{rest}]", encoding="utf-8")
    try:
        found = PredictionReader(path).take(["7"], np.array([2]))
    except InputError as error:
        assert str(path) in str(error)
    else:
        assert sorted(found) == [1, 2]
