"""The classifier with an encoder, beside the same encoder fine-tuned with transformers.

It takes hours. With $LEXTALLY_ROWS set, only so many training and test rows of each set are used.
$LEXTALLY_ENCODERS names other encoders, separated by spaces.
"""

import os
import time
from pathlib import Path

import numpy as np
import torch
from transformers import AutoModel, AutoTokenizer, get_linear_schedule_with_warmup

import lextally as lt
from benchmarks.encoder import sample
from benchmarks.harness import Table, ratio, seconds
from benchmarks.memo import E5, MINILM, short_name

SETS = ("sst2", "banking77", "exams", "jobs")
ENCODERS = os.environ.get("LEXTALLY_ENCODERS", f"{MINILM} {E5}").split()
ROWS = int(os.environ.get("LEXTALLY_ROWS", "10003"))  # Only jobs has more.
EPOCHS, BATCH, RATE, HEAD_RATE, MOST_TOKENS = 3, 16, 1e-4, 3e-3, 256


def shuffled_batches(lengths) -> list[list[int]]:
    """Sort random groups of fifty batches by length, as transformers' own sampler does, and shuffle the batches."""
    groups = torch.randperm(len(lengths)).split(50 * BATCH)
    batches = [rows.tolist() for group in groups for rows in group[lengths[group].argsort()].split(BATCH)]
    return [batches[place] for place in torch.randperm(len(batches))]


class FineTuned:
    """AdamW with a linear warm-up and decay, on batches of like length, so that little time goes to padding.

    The head reads the mean of the tokens, as the encoder was trained to be read, and has its own learning rate.
    With transformers' usual head and one rate, three epochs are too few for the 77 classes of banking77.
    """

    def __init__(self, name: str) -> None:
        self.name, self.tokenizer = name, AutoTokenizer.from_pretrained(name)

    def _logits(self, texts):
        batch = self.tokenizer(texts, padding=True, truncation=True, max_length=MOST_TOKENS, return_tensors="pt")
        tokens, mask = self.model(**batch).last_hidden_state, batch["attention_mask"][:, :, None]
        return self.head((tokens * mask).sum(dim=1) / mask.sum(dim=1))

    def fit(self, texts, labels):
        torch.manual_seed(0)
        self.classes, codes = np.unique(labels, return_inverse=True)
        self.model = AutoModel.from_pretrained(self.name).train()
        self.head = torch.nn.Linear(self.model.config.hidden_size, len(self.classes))
        lengths = torch.tensor([len(text) for text in texts])
        batches = [rows for _ in range(EPOCHS) for rows in shuffled_batches(lengths)]
        groups = [{"params": self.model.parameters()}, {"params": self.head.parameters(), "lr": HEAD_RATE}]
        optimiser = torch.optim.AdamW(groups, RATE, fused=True)
        schedule = get_linear_schedule_with_warmup(optimiser, len(batches) // 10, len(batches))
        for rows in batches:
            logits = self._logits([texts[row] for row in rows])
            torch.nn.functional.cross_entropy(logits, torch.tensor(codes[rows])).backward()
            torch.nn.utils.clip_grad_norm_(self.model.parameters(), 1)
            optimiser.step()
            schedule.step()
            optimiser.zero_grad()
        return self

    @torch.inference_mode()
    def score(self, texts, truth) -> float:
        self.model.eval()
        order = np.argsort([len(text) for text in texts])
        texts, truth = [texts[row] for row in order], np.array(truth)[order]
        logits = [self._logits(texts[at : at + BATCH]) for at in range(0, len(texts), BATCH)]
        return float(np.mean(self.classes[torch.cat(logits).argmax(dim=1).numpy()] == truth))


def contest(data: Path, encoder: str, name: str) -> list[float]:
    """Our accuracy and CPU seconds to train, and then the peer's."""
    texts, labels, test, truth = sample(data, name, ROWS)
    figures = []
    for model in (lt.Classifier(encoder=encoder, threads=1), FineTuned(encoder)):
        start = time.process_time()
        model.fit(texts, labels)
        spent = time.process_time() - start
        figures += [model.score(test, truth), spent]
    return figures


def run(data: Path) -> list[Table]:
    torch.set_num_threads(1)
    rows = []
    for encoder in ENCODERS:
        lt.Classifier(encoder=encoder).fit(*sample(data, "sst2", 100)[:2])  # Converting is done only once.
        results = {name: contest(data, encoder, name) for name in SETS}
        for name, (ours, our_time, theirs, their_time) in (results | {"mean": np.mean([*results.values()], 0)}).items():
            times = seconds(our_time), seconds(their_time), ratio(their_time, our_time)
            rows.append([short_name(encoder), name, f"{ours:.1%}", f"{theirs:.1%}", *times])
    method = (
        f"Test accuracy, and CPU time to train on one thread, with at most {ROWS:,} rows of each set. lextally's time "
        f"includes encoding and cross-validation. The peer trains for {EPOCHS} epochs in batches of {BATCH} texts of "
        f"like length, with a learning rate of {RATE:g}, and {HEAD_RATE:g} for a linear head on the mean of the tokens."
    )
    header = ["encoder", "data", "lextally", "fine-tuned", "lextally's time", "its time", "lextally is faster by"]
    return [Table("Against fine-tuning", method, header, rows)]
