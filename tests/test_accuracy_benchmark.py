from benchmarks.real_logs import replay, rolling_splits


def test_a_rolling_split_trains_on_nothing_from_its_own_day_or_later(tmp_path):
    days = {"first": [10, 9, 11], "second": [12]}
    for name, own in days.items():
        (tmp_path / name).mkdir()
        logs = [f"1\tU{day}\t11/{day}/2019 9:05:58 AM\tN0\tN{day}-1 N1-0\n" for day in own]
        news = [f"N{id_}\tnews\tus\tTitle {id_}\t\t\t[]\t[]\n" for id_ in (0, 1, *own)]
        (tmp_path / name / "behaviors.tsv").write_text("".join(logs))
        (tmp_path / name / "news.tsv").write_text("".join(news))

    def column(file, number):
        return {line.split("\t")[number] for line in file.read_text().splitlines()}

    eleventh, twelfth = rolling_splits([tmp_path / name for name in days], tmp_path / "out")
    assert column(eleventh / "train/behaviors.tsv", 1) == {"U9", "U10"}
    assert column(eleventh / "train/news.tsv", 0) == {"N0", "N1", "N9", "N10"}
    assert column(eleventh / "dev/behaviors.tsv", 1) == {"U11"}
    assert len(column(twelfth / "train/behaviors.tsv", 0)) == 3
    assert column(twelfth / "dev/news.tsv", 0) == {"N0", "N1", "N12"}


def test_a_replayed_click_follows_its_history_and_is_scored_only_after_training(tmp_path):
    read = {f"U{reader}": [f"N{100 * reader + step}" for step in range(25)] for reader in range(4)}
    logs = [f"1\t{user}\t11/9/2019 9:05:58 AM\t{' '.join(ids)}\tN0-1" for user, ids in read.items()]
    (tmp_path / "behaviors.tsv").write_text("\n".join(logs))
    replay([tmp_path], 3, tmp_path)

    for split, readers, steps in (("train", 3, range(1, 21)), ("dev", 4, range(21, 25))):
        lines = (tmp_path / split / "behaviors.tsv").read_text().splitlines()
        assert len(lines) == readers * len(steps)
        for _, user, _, history, shown in (line.split("\t") for line in lines):
            step = len(history.split())
            assert step in steps
            assert history.split() == read[user][:step]
            expected = [f"{read[other][step]}-{int(other == user)}" for other in read][:readers]
            assert sorted(shown.split()) == sorted(expected)
