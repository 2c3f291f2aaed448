"""docs/model-format.md is enough to write a reader. The one here follows that page, and uses none of our code."""

import json
import re
import zlib
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import lextally as lt
from lextally.samples import FOLDER

PAGE = (Path(__file__).parents[1] / "docs" / "model-format.md").read_text()
RELEASED = Path(__file__).parent / "released"
TOKEN = re.compile(re.search(r"### Tokens.*?```text\n(.*?)\n", PAGE, re.DOTALL)[1])
TEXTS = [
    *pl.read_csv(FOLDER / "new_tickets.csv")["text"],
    *["", "qqq", "?!", "I'm charged, CHARGED and charged", "C++ a+b 5+ c#'s 'late' parcel+ a+++b", '"no"\t<s> x_1'],
]


def read(path):
    data = path.read_bytes()
    end = 8 + int.from_bytes(data[:8], "little")
    header = json.loads(data[8:end])
    _, checksum, about = header.pop("__metadata__")["lextally"].split(" ", 2)
    assert zlib.crc32(data.replace(checksum.encode(), b"", 1)) == int(checksum, 16)
    meta, arrays = json.loads(about)["meta"], {}
    for name, entry in header.items():
        code, stored = entry["dtype"], data[end:][slice(*entry["data_offsets"])]
        dtype, shape = bool if code == "BOOL" else f"<{code[0].lower()}{int(code[1:]) // 8}", entry["shape"]
        if "deflated" in meta:
            dtype, shape = meta["deflated"][name]
            stored = np.frombuffer(zlib.decompress(stored), np.uint8).reshape(np.dtype(dtype).itemsize, -1).T.tobytes()
        arrays[name] = np.frombuffer(stored, dtype).reshape(shape)
    return meta, arrays


def features_of(arrays, name):
    symbols = arrays[f"{name}.words"].tobytes().decode().split("\0")[:-1]
    nodes = [(symbol,) for symbol in range(len(symbols))]
    for parent, last in zip(arrays[f"{name}.steps"].cumsum(), arrays[f"{name}.last"], strict=True):
        nodes.append((*nodes[parent], last))
    chosen = [node for node, bit in zip(nodes, np.unpackbits(arrays[f"{name}.chosen"]), strict=False) if bit]
    return [tuple(symbols[symbol] for symbol in node) for node in sorted(chosen)]


def count_ngrams(block, tokens):
    band = len(tokens).bit_length()
    sequences = {
        "words": [tokens],
        "marked": [["<s>", *tokens, "</s>"]],
        "characters": [f" {token} " for token in tokens],
        "length": [[f"={2**band // 2}-{2**band - 1}"]],
    }[block["kind"]]
    lengths = range(1, len(block["levels"]))
    return Counter(tuple(s[at : at + n]) for s in sequences for n in lengths for at in range(len(s) - n + 1))


def weights_of(arrays):
    if "table" in arrays:
        return arrays["table"][:-1], arrays["table"][-1]
    weights = arrays.get("multiples")
    if (lengths := arrays.get("sparse.lengths")) is not None:
        weights = np.zeros((len(lengths), len(arrays["intercepts"])))
        rows = np.arange(len(lengths)).repeat(lengths)
        weights[rows, arrays["sparse.classes"]] = arrays.get("sparse.values", arrays.get("multiples"))
    return weights * (arrays["steps"][:, None] if "steps" in arrays else 1), arrays["intercepts"]


def calibrated(scores, calibration):
    gaps = scores.max() - scores
    if "factors" in calibration:
        (a, b, c, d), margin = calibration["factors"], np.sort(gaps)[1]
        bent_margin, bent_gaps = np.log1p(margin / calibration["knee"]), np.log1p(gaps / calibration["knee"])
        penalties = (a * margin + b * bent_margin + c * (gaps - margin) + d * (bent_gaps - bent_margin)) * (gaps > 0)
    else:
        (a, b, c, d), shares = calibration["crowd_factors"], np.minimum(gaps / gaps.mean(), 1)
        ranks = np.where(scores > np.sort(scores)[-24], 1 + (scores > scores[:, None]).sum(axis=1), 24)
        penalties = a * gaps + b * shares + c * shares**4 + d * np.log(ranks)
    return np.exp(-penalties) / np.exp(-penalties).sum()


def probabilities_of(meta, arrays, texts):
    weights, intercepts = weights_of(arrays)
    blocks = [(b, features_of(arrays, f"block{n}"), arrays[f"block{n}.scale"]) for n, b in enumerate(meta["blocks"])]
    for text in texts:
        row, known = [], False
        for block, features, scale in blocks:
            found = count_ngrams(block, TOKEN.findall(text.lower()))
            counts = np.array([found.get(feature, 0) for feature in features], float)
            worth = {"counts": counts, "binary": 1, "tfidf": 1 + np.log(counts.clip(1))}[meta["weighting"]]
            values = (counts > 0) * worth * scale
            if meta["weighting"] == "tfidf" and values.any():
                values *= (block.get("non_text_norm", 0.5) if block["kind"] == "length" else 1) / np.linalg.norm(values)
            row.append(values)
            known |= counts.any() and block["kind"] != "length"
        scores = np.concatenate(row) @ weights + intercepts
        if not known:
            yield arrays["priors"]
        elif meta["columns"]["label_separator"]:
            yield 1 / (1 + np.exp(-scores))
        else:
            yield calibrated(scores, meta["calibration"])


def hash_of(word):
    def mix(x, shift, factor=0x9E3779B97F4A7C15):
        return (x ^ x >> shift) * factor % 2**64

    def avalanche(x):
        return mix(mix(x, 32), 29, 0xBF58476D1CE4E5B9)

    x = avalanche(1)
    for byte in word.encode():
        x = (mix(x, 29) + byte * 0xD6E8FEB86659FD93) % 2**64
    return avalanche(x)


def familiarity_of(meta, arrays, text, confidence):
    settings, quantiles = meta["familiarity"], arrays["familiarity.quantiles"]
    idfs = arrays["familiarity.idfs"] / settings["idf_steps"]
    known = dict(zip(arrays["familiarity.words"].tolist(), idfs, strict=False))
    words = [token for token in TOKEN.findall(text.lower()) if re.match(r"\w", token)]
    mean = np.mean(np.square([known.get(hash_of(word) >> 32, idfs[-1]) for word in words] or idfs[-1]))
    reached = settings["confidence_weight"] * confidence - mean / settings["spread"] >= quantiles
    return (reached.sum() + 1) / (len(quantiles) + 1)


@pytest.mark.parametrize(
    "options", ["", "--method nb", "--method svm --weighting binary", "--max-size 20KB", "--label-separator i"]
)
def test_the_page_gives_a_new_classifiers_probabilities_and_familiarity(options, cli, tmp_path):
    path, texts = tmp_path / "model.lxt", tmp_path / "texts.parquet"
    cli("train", "classifier", FOLDER / "tickets.csv", *options.split(), "-o", path)
    meta, arrays = read(path)
    found = np.array(list(probabilities_of(meta, arrays, TEXTS)))
    np.testing.assert_allclose(found, lt.load(path).predict_proba(TEXTS), atol=1e-5)

    pl.DataFrame({"text": TEXTS}).write_parquet(texts)
    cli("predict", path, texts, "-o", tmp_path / "out.parquet")
    familiarity = [familiarity_of(meta, arrays, text, row.max()) for text, row in zip(TEXTS, found, strict=True)]
    np.testing.assert_allclose(familiarity, pl.read_parquet(tmp_path / "out.parquet")["familiarity"], atol=1e-4)


@pytest.mark.parametrize("name", ["classifier-many", "classifier-shrunk"])
def test_the_page_gives_a_released_classifiers_probabilities(name):
    path = RELEASED / "format-2" / f"{name}.lxt"
    meta, arrays = read(path)
    texts = TEXTS + [" ".join(feature) for feature in features_of(arrays, "block0")[::20]]
    expected = lt.load(path).predict_proba(texts)
    np.testing.assert_allclose(list(probabilities_of(meta, arrays, texts)), expected, atol=1e-5)


def as_on_the_page(name):
    name = re.sub(r"\d+", "N", name)
    name = re.sub(r"^(un)?seen\.", "STACK.", name)
    name = re.sub(r"^(words|classes\.N)\.", "TRIE.", name)
    return re.sub(r"^network\.\w+\.", "network.LAYER.", name)


def test_the_page_names_every_array_and_key_of_the_released_models_and_the_demo(cli, tmp_path):
    cli("demo", "-o", tmp_path)
    paths = [*RELEASED.glob("*/*.lx[ti]"), *tmp_path.glob("*.lxt")]
    assert len(paths) >= 16
    for path in paths:
        meta, arrays = read(path)
        assert [name for name in arrays if f"`{as_on_the_page(name)}`" not in PAGE] == [], path
        assert [key for key in meta if not re.search(rf"`(meta\.)?{key}`", PAGE)] == [], path
