"""Converted encoders, against sentence-transformers itself, on tiny networks with random weights."""

import json
import shutil
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest
from huggingface_hub import constants

import lextally as lt
from lextally.learn.pretrained.encoder import SentenceEncoder

TEXTS = ["a red apple", "Ripe pear", "the fast car, " * 30, "an old truck"]
LABELS = ["fruit", "fruit", "vehicle", "vehicle"]
SIZES = {"vocab_size": 64, "hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 2}


@pytest.fixture(scope="module")
def library(missing, tmp_path_factory):
    if not (find_spec("sentence_transformers") and find_spec("onnxscript")):
        missing("the convert extra is not installed")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path_factory.mktemp("assets")))
        yield __import__("sentence_transformers")


def transformer(folder, kind, seed=0, **config):
    """Save a plain Hugging Face model whose tokens are letters."""
    import torch
    import transformers

    letters = "abcdefghijklmnopqrstuvwxyz"
    words = ["[UNK]", "[PAD]", "[CLS]", "[SEP]", "[MASK]", *letters, *(f"##{letter}" for letter in letters)]
    transformers.BertTokenizer({word: number for number, word in enumerate(words)}).save_pretrained(folder)
    torch.manual_seed(seed)
    config = transformers.AutoConfig.for_model(kind, **SIZES, initializer_range=0.15, **config)
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    return str(folder)


def cosines(ours, theirs):
    return (ours * theirs).sum(axis=1) / np.linalg.norm(theirs, axis=1)


@pytest.fixture(scope="module")
def bert(library, tmp_path_factory):
    return transformer(tmp_path_factory.mktemp("bert"), "bert", intermediate_size=32, max_position_embeddings=100)


def test_a_plain_model_and_its_middle_layers(library, bert):
    import torch

    model = library.SentenceTransformer(bert)
    last, *middle = SentenceEncoder.open(bert).layers(TEXTS)
    assert cosines(last, model.encode(TEXTS)).min() > 0.999
    with torch.no_grad():
        states = model[0].auto_model(**model.tokenizer(TEXTS[0], return_tensors="pt"), output_hidden_states=True)
    means = np.array([layer[0].mean(axis=0).numpy() for layer in states.hidden_states])
    assert [np.flatnonzero(cosines(rows[:1], means) > 0.999).tolist() for rows in middle] == [[1], [2]]


def test_dense_modules_and_prompts_that_are_not_pooled(library, tmp_path):
    from sentence_transformers.sentence_transformer import modules

    first = modules.Transformer(transformer(tmp_path / "base", "mpnet", intermediate_size=32), max_seq_length=60)
    parts = [first, modules.Pooling(32, ("mean", "max"), include_prompt=False), modules.Dense(64, 16)]
    prompts = {"query": "find ", "document": "quiz box "}
    model = library.SentenceTransformer(modules=parts, prompts=prompts, default_prompt_name="document")
    model.save(str(tmp_path / "dense"), create_model_card=False)
    encoder = SentenceEncoder.open(str(tmp_path / "dense"))
    assert cosines(encoder(TEXTS, "query"), model.encode_query(TEXTS)).min() > 0.999
    assert cosines(encoder(TEXTS, "document"), model.encode_document(TEXTS)).min() > 0.999
    assert cosines(encoder(TEXTS, "query"), model.encode(TEXTS)).min() < 0.99
    assert [rows.shape[1] for rows in encoder.layers(TEXTS)] == [16, 32, 32]


def test_a_real_model_by_name(library, missing):
    name = "sentence-transformers/all-MiniLM-L6-v2"
    try:
        model = library.SentenceTransformer(name)
    except OSError as error:
        missing(str(error))
    assert cosines(SentenceEncoder.open(name)(TEXTS), model.encode(TEXTS)).min() > 0.98


def test_predicting_needs_neither_pytorch_nor_the_original(library, bert, tmp_path):
    folder = shutil.copytree(bert, tmp_path / "away" / bert.rpartition("/")[2])
    model = lt.Classifier("svm", encoder=folder).fit(TEXTS, LABELS)
    model.save(tmp_path / "m.lxt")
    shutil.rmtree(folder)
    shutil.copytree(f"{constants.HF_ASSETS_CACHE}/lextally", tmp_path, dirs_exist_ok=True)
    script = (
        "import sys; sys.modules['torch'] = None; from lextally.api.models import open_model;"
        f"print(open_model('m.lxt').embedding({TEXTS}).tolist())"
    )
    printed = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, check=True).stdout
    assert json.loads(printed) == model.model_.embedding(TEXTS).tolist()


def test_a_sentence_transformer_as_an_object(library, bert, tmp_path):
    encoder = library.SentenceTransformer(bert)
    model = lt.Classifier("svm", encoder=encoder).fit(TEXTS, LABELS)
    model.save(tmp_path / "m.lxt")
    assert lt.load(tmp_path / "m.lxt", encoder).predict_proba(TEXTS) == pytest.approx(model.predict_proba(TEXTS))
    other = library.SentenceTransformer(transformer(tmp_path / "other", "bert", seed=1, intermediate_size=32))
    with pytest.raises(lt.InputError, match="not the encoder"):
        lt.load(tmp_path / "m.lxt", other)
