"""An encoder's own settings, on a network so small that its vectors can be worked out by hand."""

import json
import shutil
import sys

import numpy as np
import onnx
import pytest
from huggingface_hub import constants
from huggingface_hub.utils import filter_repo_objects
from onnx import TensorProto, helper, numpy_helper

import lextally as lt
from lextally.io.modelfile import SavedModel
from lextally.learn.pretrained.encoder import SentenceEncoder
from lextally.learn.pretrained.files import download

WORDS = ["?", "a", "b", "c", "query"]
TABLE = np.random.default_rng(0).normal(size=(len(WORDS), 4)).astype(np.float32)
UNKNOWN, A, B, C, QUERY = TABLE
PROMPT = {"prompts": {"query": "query "}, "default_prompt_name": "query"}
POOLING, MODEL = "1_Pooling/config.json", "config_sentence_transformers.json"
TRANSFORMER = "sentence_bert_config.json"


@pytest.fixture(autouse=True)
def own_cache(monkeypatch, tmp_path_factory):
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path_factory.mktemp("assets")))


def modules(*names):
    paths = ["", *(f"{number}_{name}" for number, name in enumerate(names[1:], 1))]
    return [{"type": f"sentence_transformers.models.{name}", "path": p} for name, p in zip(names, paths, strict=True)]


def make(folder, files, sentence_output=False):
    """A network that looks each token up in TABLE. Its sentence output is the least of each value."""
    nodes = [helper.make_node("Gather", ["table", "input_ids"], ["tokens"])]
    if sentence_output:
        nodes.append(helper.make_node("ReduceMin", ["tokens"], ["sentence_embedding"], axes=[1], keepdims=0))
    inputs = [helper.make_tensor_value_info("input_ids", TensorProto.INT64, ["texts", "length"])]
    outputs = [helper.make_tensor_value_info(node.output[0], TensorProto.FLOAT, None) for node in nodes]
    graph = helper.make_graph(nodes, "lookup", inputs, outputs, [numpy_helper.from_array(TABLE, "table")])
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8), folder / "model.onnx"
    )
    words = {"type": "WordLevel", "vocab": {word: number for number, word in enumerate(WORDS)}, "unk_token": "?"}
    tokenizer = {"version": "1.0", "added_tokens": [], "pre_tokenizer": {"type": "Whitespace"}, "model": words}
    for name, content in {"tokenizer.json": tokenizer, **files}.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(json.dumps(content))
    return str(folder)


def unit(vector):
    return pytest.approx(vector / np.linalg.norm(vector), abs=1e-6)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, A + B + UNKNOWN),
        ({POOLING: {"pooling_mode": "cls"}}, A),
        ({POOLING: {"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}}, A),
        ({POOLING: {"pooling_mode": "max"}}, np.max([A, B, UNKNOWN], axis=0)),
        ({POOLING: {"pooling_mode_lasttoken": True}}, UNKNOWN),
        ({POOLING: {"pooling_mode": "weightedmean"}}, A + 2 * B + 3 * UNKNOWN),
        ({POOLING: {"pooling_mode": ["mean_sqrt_len_tokens", "cls"]}}, np.append((A + B + UNKNOWN) / 3**0.5, A)),
        ({MODEL: PROMPT}, QUERY + A + B + UNKNOWN),
        ({POOLING: {"include_prompt": False}, MODEL: PROMPT}, A + B + UNKNOWN),
        ({MODEL: {"truncate_dim": 2}}, (A + B + UNKNOWN)[:2]),
        ({TRANSFORMER: {"max_seq_length": 2}}, A + B),
        ({TRANSFORMER: {"do_lower_case": True}}, A + B + C),
        ({"modules.json": modules("Transformer"), "tokenizer_config.json": {"model_max_length": 2}}, A + B),
    ],
)
def test_a_setting_is_honoured(tmp_path, files, expected):
    assert SentenceEncoder.open(make(tmp_path, files))(["a b C"])[0] == unit(expected)


def test_a_sentence_output_stands_for_all_the_modules(tmp_path):
    folder = make(tmp_path, {"modules.json": modules("Transformer", "Pooling", "Dense")}, sentence_output=True)
    assert SentenceEncoder.open(folder)(["a b"])[0] == unit(np.minimum(A, B))


@pytest.mark.parametrize(
    ("files", "name"),
    [
        ({"modules.json": modules("Transformer", "Pooling")}, "lacks 1_Pooling/config.json"),
        ({POOLING: {"pooling_mode": "median"}}, "'median'"),
        ({MODEL: ["not", "settings"]}, "does not hold a working"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(tmp_path, files, name):
    with pytest.raises(lt.InputError, match=name):
        SentenceEncoder.open(make(tmp_path, files))


def test_a_saved_model_keeps_the_settings_it_was_trained_with(tmp_path):
    folder, texts = make(tmp_path, {POOLING: {"pooling_mode": "max"}, MODEL: PROMPT}), ["a", "a c", "b", "b c"]
    model = lt.Classifier("svm", encoder=folder).fit(texts, ["x", "x", "y", "y"])
    model.save(tmp_path / "m.lxt")
    (tmp_path / POOLING).unlink()
    assert (lt.load(tmp_path / "m.lxt").predict_proba(texts) == model.predict_proba(texts)).all()


def test_a_model_of_format_1_keeps_its_averaged_vectors(tmp_path):
    averaging = SentenceEncoder.open(make(tmp_path, {}))
    folder = make(tmp_path, {POOLING: {"pooling_mode": "cls"}, MODEL: PROMPT}, sentence_output=True)
    meta = {"kind": "encoder", "source": folder, "max_tokens": 256}
    saved = SavedModel("old.lxt", "classifier", meta, 0, {"encoder.probe": averaging.probe})
    assert SentenceEncoder.from_saved(saved, meta)(["a b"])[0] == unit(A + B)


@pytest.mark.parametrize(
    ("prompts", "suffix", "expected"),
    [
        ({"prompts": {"query": "query ", "passage": "b "}, "default_prompt_name": "passage"}, "", [B, QUERY, B]),
        ({"prompts": {"query": "query ", "document": ""}}, "", [0, QUERY, 0]),
        ({}, "?query=query &document=c%20", [QUERY, QUERY, C]),
        ({}, "?query=query ", [QUERY, QUERY, 0]),
        ({}, "?text=b ", [B, B, B]),
        ({"prompts": {"passage": "b "}, "default_prompt_name": "passage"}, "", [B, 0, B]),
        (PROMPT, "?text=b &document=", [B, QUERY, 0]),
    ],
)
def test_each_role_has_its_prompt(tmp_path, prompts, suffix, expected):
    encoder = SentenceEncoder.open(make(tmp_path, {MODEL: prompts}) + suffix)
    for role, prompt in zip(["text", "query", "document"], expected, strict=True):
        assert encoder(["a"], role)[0] == unit(prompt + A)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"config.json": {"architectures": ["ViTModel"]}}, "not a text encoder. It is a ViTModel"),
        ({"config.json": {"architectures": ["GPT2LMHeadModel"], "vocab_size": 9}}, "not a text encoder"),
        ({"config.json": {"auto_map": {"AutoModel": "mine.Model"}, "vocab_size": 9}}, "remote code"),
        ({"modules.json": [{"type": "mine.Module", "path": ""}]}, "remote code"),
        ({"modules.json": modules("StaticEmbedding")}, "StaticEmbedding.*pass the object"),
        ({"config.json": {"vocab_size": 9}}, "convert extra.*pip install"),
    ],
)
def test_what_cannot_be_converted(tmp_path, monkeypatch, files, message):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    make(tmp_path, files)
    (tmp_path / "model.onnx").unlink()
    with pytest.raises(lt.InputError, match=message):
        SentenceEncoder.open(str(tmp_path))


@pytest.mark.parametrize(("kind", "message"), [("BertForMaskedLM", "converted"), ("GPT2LMHeadModel", "not a text")])
def test_the_logits_of_a_head_are_not_taken_for_vectors(tmp_path, monkeypatch, kind, message):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    folder = make(tmp_path, {"config.json": {"architectures": [kind], "vocab_size": 5}})
    assert SentenceEncoder.open(folder)(["a"])[0] == unit(A)  # This export left the head out.
    network = onnx.load(tmp_path / "model.onnx")
    network.graph.node[0].output[0] = network.graph.output[0].name = "logits"
    onnx.save(network, tmp_path / "model.onnx")
    with pytest.raises(lt.InputError, match=message):
        SentenceEncoder.open(folder)


def test_a_dense_module_is_fetched_though_its_weights_are_in_the_older_form(tmp_path, monkeypatch):
    on_hub = ["model.safetensors", "pytorch_model.bin", "2_Dense/pytorch_model.bin"]

    def snapshot_download(name, allow_patterns, **options):
        for file in filter_repo_objects(on_hub, allow_patterns=allow_patterns):
            (tmp_path / file).touch()
        return tmp_path

    monkeypatch.setattr("huggingface_hub.snapshot_download", snapshot_download)
    (tmp_path / "2_Dense").mkdir()
    (tmp_path / "modules.json").write_text(json.dumps(modules("Transformer", "Pooling", "Dense")))
    download("an/encoder", None)
    assert [(tmp_path / file).exists() for file in on_hub] == [True, False, True]


def test_a_model_keeps_to_its_commit_offline(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    first, second, texts = "1" * 40, "2" * 40, ["a", "a c", "b", "b c"]
    for commit in (first, second):
        (folder := tmp_path / "models--an--encoder" / "snapshots" / commit).mkdir(parents=True)
        make(folder, {}, sentence_output=commit == first)
    (main := tmp_path / "models--an--encoder" / "refs" / "main").parent.mkdir()
    main.write_text(first)
    model = lt.Classifier("svm", encoder="an/encoder").fit(texts, ["x", "x", "y", "y"])
    model.save(tmp_path / "m.lxt")
    main.write_text(second)
    shutil.rmtree(constants.HF_ASSETS_CACHE)
    assert (lt.load(tmp_path / "m.lxt").predict_proba(texts) == model.predict_proba(texts)).all()
    assert SentenceEncoder.open("an/encoder")(["a b"])[0] == unit(A + B)
    assert SentenceEncoder.open(f"an/encoder@{first}")(["a b"])[0] == unit(np.minimum(A, B))
    with pytest.raises(lt.InputError, match="Check the name and the network"):
        SentenceEncoder.open("another/encoder")


def test_a_folder_may_move_but_not_change(tmp_path, monkeypatch):
    texts, path = ["a", "a c", "b", "b c"], tmp_path / "m.lxt"
    for name in ("first", "moved"):
        (tmp_path / name).mkdir()
    model = lt.Classifier("svm", encoder=make(tmp_path / "first", {})).fit(texts, ["x", "x", "y", "y"])
    model.save(path)
    moved = make(tmp_path / "moved", {})
    monkeypatch.setitem(globals(), "TABLE", TABLE + 1)
    make(tmp_path / "first", {})
    with pytest.raises(lt.InputError, match="not the encoder"):
        lt.load(path).predict(texts)
    assert (lt.load(path, encoder=moved).predict_proba(texts) == model.predict_proba(texts)).all()


def test_an_incomplete_download_is_completed(missing, monkeypatch, tmp_path):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    try:
        whole = SentenceEncoder.open("Xenova/all-MiniLM-L6-v2")
    except lt.InputError as error:
        missing(str(error))
    (file,) = tmp_path.glob("*/snapshots/*/config.json")
    file.unlink()
    for listing in tmp_path.glob("*/trees"):  # A cache that transformers filled does not list what it lacks.
        shutil.rmtree(listing)
    assert SentenceEncoder.open(whole.source).settings == whole.settings
    assert file.is_file()
