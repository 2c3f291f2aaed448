"""How fast texts are encoded, beside the same network at full precision and beside sentence-transformers."""

import time
from itertools import groupby
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from huggingface_hub import hf_hub_download
from sentence_transformers import SentenceTransformer

from benchmarks.harness import Table, labelled, ratio, seconds
from lextally.learn.pretrained.encoder import SentenceEncoder
from lextally.runtime.threads import use_threads

NAME, EXPORT = "sentence-transformers/all-MiniLM-L6-v2", "Xenova/all-MiniLM-L6-v2"
SAMPLES = {"banking77": 400, "newsgroups": 60}
BATCH_TOKENS = 384  # This is the fastest size for full precision.


def full_precision(tokenizer):
    """Run the exported network on batches of texts of one length, which need no padding."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(hf_hub_download(EXPORT, "onnx/model.onnx"), options)

    def encode(texts):
        tokens = tokenizer(texts, truncation=True, max_length=256)["input_ids"]
        for length, group in groupby(sorted(tokens, key=len), len):
            rows, size = np.array(list(group)), max(BATCH_TOKENS // length, 1)
            for ids in np.split(rows, range(size, len(rows), size)):
                feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
                session.run(None, feed)[0].mean(axis=1)

    return encode


def processor_time(encode, texts):
    encode(texts[:2])
    start = time.process_time()
    vectors = encode(texts)
    return (time.process_time() - start) / len(texts), vectors


def run(data: Path) -> list[Table]:
    torch.set_num_threads(1)
    peer, rows = SentenceTransformer(NAME, device="cpu"), []
    contenders = SentenceEncoder.open(NAME), full_precision(peer.tokenizer), peer.encode
    for name, size in SAMPLES.items():
        texts = sorted({text for text in labelled(data / "classify" / name / "train.csv.gz")[0] if text.strip()})
        texts = [texts[row] for row in np.random.default_rng(0).choice(len(texts), size, replace=False)]
        with use_threads(1):
            (ours, vectors), (full, _), (theirs, expected) = (processor_time(each, texts) for each in contenders)
        others = [f"{seconds(other)} ({ratio(other, ours)})" for other in (full, theirs)]
        rows.append([f"{size} of {name}", seconds(ours), *others, f"{(vectors * expected).sum(axis=1).mean():.3f}"])
    method = (
        f"Processor time for one text with `{NAME}`, on one thread, side by side in one process. sentence-transformers "
        "has its default settings. The cosine is the mean between its vectors and ours."
    )
    header = ["texts", "lextally", "ONNX Runtime at full precision", "sentence-transformers", "cosine"]
    return [Table("Encoding", method, header, rows)]
