import csv
import gzip

import pytest

from lextally.cli import nextword


@pytest.fixture
def keyboard(cli, messages, tmp_path):
    cli("train", "nextword", messages, "-o", tmp_path / "keyboard.lxt")
    return tmp_path / "keyboard.lxt"


def offered(cli, model, text, k=3):
    return [item["word"] for item in cli("suggest", model, text, "-k", k, "--json").json["suggestions"]]


def test_train_then_suggest(cli, keyboard):
    assert cli("suggest", keyboard, "thanks for the ").out.splitlines()[1].split()[0] == "update"
    assert len(offered(cli, keyboard, "thanks for the ", 5)) == 5
    assert cli("suggest", keyboard, "zzzzz").out == "No word fits.\n"


def test_files_as_people_save_them_give_the_same_model(cli, keyboard, messages, tmp_path):
    text = messages.read_text(encoding="utf-8")
    (tmp_path / "windows.txt").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    (tmp_path / "mac.txt").write_bytes(text.replace("\n", "\r\r").encode())
    (tmp_path / "zipped.txt.gz").write_bytes(gzip.compress(text.encode()))
    (tmp_path / "wide.txt").write_bytes(text.encode("utf-16"))
    with (tmp_path / "table.csv").open("w", newline="") as file:
        csv.writer(file, delimiter=";").writerows([("id", "Message"), *enumerate(text.splitlines())])
    for name, *options in [
        ["windows.txt"],
        ["mac.txt"],
        ["zipped.txt.gz"],
        ["table.csv"],
        ["wide.txt", "--encoding", "utf-16"],
    ]:
        cli("train", "nextword", tmp_path / name, *options, "-o", tmp_path / "other.lxt")
        assert (tmp_path / "other.lxt").read_bytes() == keyboard.read_bytes(), name


def test_a_sample_is_seeded(cli, corpus, tmp_path):
    def train(seed):
        summary = cli(
            "train", "nextword", corpus, "--sample", 0.1, "--seed", seed, "-o", tmp_path / "m.lxt", "--json"
        ).json
        assert 240 < summary["rows"] < 360
        return (tmp_path / "m.lxt").read_bytes()

    assert train(1) == train(1) != train(2)


def test_the_profanity_list_can_be_extended(cli, tmp_path):
    (tmp_path / "corpus.txt").write_text("oh shit\noh bother\noh dear\n")
    (tmp_path / "more.txt").write_text("Bother\n")
    cli(
        "train",
        "nextword",
        tmp_path / "corpus.txt",
        "--profanity",
        f"english+{tmp_path / 'more.txt'}",
        "-o",
        tmp_path / "m",
    )
    assert offered(cli, tmp_path / "m", "oh ") == ["dear", "oh"]


def test_adapt_and_forget(cli, keyboard, tmp_path):
    (tmp_path / "mine.txt").write_text("thanks for the Gorgonzola\n" * 3)
    summary = cli("adapt", keyboard, tmp_path / "mine.txt", "-o", tmp_path / "mine.lxt", "--json").json
    assert (summary["learned_tokens"], summary["learned_words"]) == (12, 1)
    assert offered(cli, tmp_path / "mine.lxt", "thanks for the ")[0] == "Gorgonzola"
    cli("adapt", tmp_path / "mine.lxt", "--forget", "gorgonzola", "--forget", "update", "-o", tmp_path / "less.lxt")
    assert offered(cli, tmp_path / "less.lxt", "thanks for the ")[0] == "help"


def test_export_says_what_it_left_out(cli, keyboard, tmp_path):
    assert "the cache" in cli("export", keyboard, "-o", tmp_path / "model.arpa").out
    assert "\tthanks for the update\t" in (tmp_path / "model.arpa").read_text()


def test_mistakes_get_a_message(cli, keyboard, messages, tmp_path):
    empty, out = tmp_path / "empty.txt", tmp_path / "out"
    empty.touch()
    for message, *arguments in [
        ("holds no words", "train", "nextword", empty, "-o", out),
        ("Raise --sample", "train", "nextword", messages, "--sample", 1e-9, "-o", out),
        ("does not exist", "train", "nextword", tmp_path / "absent.txt", "-o", out),
        ("too small for the vocabulary", "train", "nextword", messages, "--max-size", "1KB", "-o", out),
        (
            "no weights to tune",
            "train",
            "nextword",
            messages,
            "--method",
            "kneser-ney",
            "--tune-on",
            messages,
            "-o",
            out,
        ),
        ("also an input", "train", "nextword", empty, "-o", empty),
        ("also an input", "adapt", keyboard, messages, "-o", keyboard),
        ("also an input", "export", keyboard, "-o", keyboard),
        ("holds no words", "adapt", keyboard, empty, "-o", out),
        ("nothing to adapt", "adapt", keyboard, "-o", out),
        ("not a lextally model", "suggest", messages, "a"),
        ("at least 1", "suggest", keyboard, "a", "-k", 0),
    ]:
        assert message in cli(*arguments, code=2).err
    assert not out.exists()


def test_demo(cli, tmp_path):
    assert [path.name for path in nextword.demo(tmp_path)] == ["nextword.html"]
    assert "Keystrokes saved" in (tmp_path / "nextword.html").read_text()
    assert offered(cli, tmp_path / "nextword.lxt", "let me ")[0] == "know"


@pytest.mark.parametrize("option", [["--seed", 3], ["--text", "body"]])
@pytest.mark.parametrize("command", ["train", "adapt", "evaluate", "predict"])
def test_an_option_without_effect_is_refused(cli, keyboard, messages, tmp_path, command, option):
    output = tmp_path / ("out.csv" if command == "predict" else "out.lxt")
    arguments = [command, "nextword" if command == "train" else keyboard, messages, *option]
    refusal = cli(*arguments, *([] if command == "evaluate" else ["-o", output]), code=2).err
    assert option[0] in refusal or "no column 'body'" in refusal
    assert not output.exists()


def test_a_text_column_may_be_for_only_some_files(cli, messages, tmp_path):
    (table := tmp_path / "table.csv").write_text("body,other\nsee you in Zanzibar,zebra\n")
    for more in [table], ["--tune-on", table]:
        trained = cli("train", "nextword", messages, *more, "--text", "body", "-o", tmp_path / "m.lxt")
        assert "--text does not apply to" in trained.err
    cli("train", "nextword", table, messages, "--text", "body", "-o", tmp_path / "m.lxt")
    assert offered(cli, tmp_path / "m.lxt", "in z") == ["Zanzibar"]
