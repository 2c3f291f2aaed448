import runpy
from pathlib import Path

import polars as pl
import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def example(monkeypatch, capsys):
    def run(name, *arguments):
        monkeypatch.setattr("sys.argv", [name, *map(str, arguments)])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out.splitlines()

    return run


def test_job_sentences_from_the_file_as_published(example, data):
    lines = example("job_sentences.py", data / "original" / "job_sentences.csv.gz")
    words, unsmoothed, laplace, peer, agreement, _ = zip(
        *([float(cell.strip("%").replace(",", "")) for cell in line.split()] for line in lines[-4:]), strict=True
    )
    assert words[:3] == (100, 1000, 10_000) and words[3] > 10_000
    assert laplace == peer and min(agreement) == 100
    assert laplace[0] + 5 < laplace[2] and laplace[2] > 68
    assert 55 < unsmoothed[3] < laplace[3]


def test_exam_subjects_with_the_kaggle_columns(example, data, tmp_path):
    rows = pl.read_csv(data / "classify" / "exams" / "train.csv.gz").sample(400, seed=0)
    rows.rename({"text": "eng", "label": "Subject"}).write_csv(tmp_path / "subjects-questions.csv")
    lines = example("exam_subjects.py", tmp_path / "subjects-questions.csv")
    assert lines[0].startswith("264 settings on 400 questions")
    assert float(next(line for line in lines if line.startswith("Held-out")).split()[-1].strip("%")) > 80
    words = {line.split(": ")[0].lower(): line.split(": ")[1].split(", ") for line in lines[-4:]}
    assert set(words) == {label.lower() for label in rows["label"]}
    assert {"cell", "cells"} & set(words["biology"])


@pytest.mark.parametrize("name", ["job_sentences.py", "exam_subjects.py"])
def test_an_example_without_its_data_says_how_to_run_it(example, name):
    with pytest.raises(SystemExit, match=f"python examples/{name} DATA"):
        example(name)
