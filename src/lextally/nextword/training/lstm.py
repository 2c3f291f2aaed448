"""Train the recurrent network with PyTorch. No other module imports PyTorch, and only training imports this one.

The network is one LSTM layer whose output is projected back onto its own embeddings (Press and Wolf, 2017). It is
trained by truncated back-propagation through time, with a sampled softmax (Jean et al., 2015) and variational dropout
(Gal and Ghahramani, 2016). The embeddings and biases follow AdamW, and the other matrices Muon (Jordan et al., 2024).
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from lextally.nextword.model.network import Layer, RecurrentNetwork
from lextally.runtime.notices import progress
from lextally.runtime.threads import thread_count

_WINDOW = 32  # A gradient goes back through this many tokens.
_PASSAGE = 8 * _WINDOW  # This many tokens are read from one empty state.
_MOST_ROWS, _LEAST_STEPS = 64, 150  # A batch has this many passages, or fewer if a pass would have too few steps.
_NEGATIVES = 600  # Each softmax draws this many symbols, besides those of the batch.
_ADAM_RATE, _MUON_RATE, _MOMENTUM = 0.012, 0.03, 0.9
# Weight decay adds up to the first over one pass, and is at most the second in one step.
_DECAY, _MOST_DECAY = 100, 0.25
_DROPOUT = 0.13  # Dropout grows by this for each doubling of the passes past two.
_WARM_UP = 0.02  # The learning rate rises over this share of the steps, and then falls in a straight line to zero.

State = tuple[Tensor, Tensor]


class LanguageModel(nn.Module):
    def __init__(self, counts: Tensor, width: int, units: int, dropout: float) -> None:
        super().__init__()
        self.dropout = dropout
        # The caller may have changed PyTorch's defaults.
        like_counts: dict[str, Any] = {"dtype": counts.dtype, "device": counts.device}
        self.embeddings = nn.Parameter(torch.randn(len(counts), width, **like_counts) * 0.7 / width**0.5)
        self.biases = nn.Parameter(torch.log(counts / counts.sum()))  # It starts as a unigram model.
        self.lstm = nn.LSTM(width, units, **like_counts)
        self.projection = nn.Linear(units, width, bias=False, **like_counts)

    def forward(self, embedded: Tensor, state: State | None) -> tuple[Tensor, State]:
        """Map embeddings [time, row, width] to vectors of that shape, whose products with embeddings are logits."""
        hidden, after = self.lstm(self._dropped(embedded), state)
        return self.projection(self._dropped(hidden)), after

    def _dropped(self, values: Tensor) -> Tensor:
        """One mask serves the whole window."""
        return values * functional.dropout(torch.ones_like(values[0]), self.dropout, self.training)

    def loss(self, window: Tensor, state: State | None, counts: Tensor) -> tuple[Tensor, State]:
        """Give the cross-entropy of a window [time, row], among its own symbols and a sample of the others."""
        drawn = (_NEGATIVES * counts.sqrt() / counts.sqrt().sum()).clamp(max=1)
        chosen = torch.rand_like(drawn) < drawn
        chosen[window] = True
        candidates, places = chosen.nonzero().flatten(), (chosen.cumsum(0) - 1)[window]
        # Each logit is corrected for the chance that its symbol is a candidate, by either way.
        included = 1 - (1 - drawn) * torch.exp(-window.numel() * counts / counts.sum())
        embeddings = functional.embedding(candidates, self.embeddings)
        outputs, state = self(functional.embedding(places[:-1], embeddings), state)
        logits = functional.linear(outputs.flatten(0, 1), embeddings, (self.biases - included.log())[candidates])
        return functional.cross_entropy(logits, places[1:].flatten()), state

    def quantised(self, symbols: np.ndarray) -> RecurrentNetwork:
        parts = {name: part.numpy() for name, part in self.state_dict().items()}
        gates = np.hstack([parts["lstm.weight_ih_l0"], parts["lstm.weight_hh_l0"]])
        projection = parts["projection.weight"]
        return RecurrentNetwork(
            symbols=symbols,
            embeddings=Layer.quantised(parts["embeddings"], parts["biases"]),
            gates=Layer.quantised(gates, parts["lstm.bias_ih_l0"] + parts["lstm.bias_hh_l0"]),
            projection=Layer.quantised(projection, np.zeros(len(projection), np.float32)),
        )


def _orthogonalised(matrix: Tensor) -> Tensor:
    """Bring a matrix's singular values near 1, by Muon's Newton-Schulz iteration."""
    tall = matrix.shape[0] > matrix.shape[1]
    wide = (matrix.T if tall else matrix) / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = wide @ wide.T
        wide = torch.addmm(wide, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), wide, beta=3.4445)
    return wide.T if tall else wide


class _Optimiser:
    """PyTorch's own Muon always works in bfloat16, which is very slow on a processor that lacks it."""

    def __init__(self, model: LanguageModel, decay: float) -> None:
        self.model, self.decay = model, decay
        matrices = [part for part in model.parameters() if part.ndim == 2 and part is not model.embeddings]
        self.momenta = {matrix: torch.zeros_like(matrix) for matrix in matrices}
        biases = [part for part in model.parameters() if part.ndim == 1]
        groups = [{"params": [model.embeddings], "weight_decay": decay}, {"params": biases, "weight_decay": 0}]
        self.adam = torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True)

    @torch.no_grad()
    def step(self, pace: float) -> None:
        """`pace` is the share of the full learning rates."""
        for group in self.adam.param_groups:
            group["lr"] = pace * _ADAM_RATE
        self.adam.step()
        for matrix, momentum in self.momenta.items():
            assert matrix.grad is not None
            momentum.lerp_(matrix.grad, 1 - _MOMENTUM)
            with _half_precision(matrix.device):
                update = _orthogonalised(matrix.grad.lerp(momentum, _MOMENTUM))
            scale = max(matrix.shape[0] / matrix.shape[1], 1) ** 0.5
            matrix.mul_(1 - pace * _MUON_RATE * self.decay).sub_(update, alpha=pace * _MUON_RATE * scale)
        self.model.zero_grad()


def _half_precision(device: torch.device) -> torch.autocast:
    """bfloat16 doubles the speed, but only of a processor that has instructions for it."""
    native = device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    # Autocast keeps its copies of the weights until the outermost context ends, so they would never be updated.
    return torch.autocast("cpu", torch.bfloat16, enabled=native, cache_enabled=False)


@contextmanager
def _seeded_session() -> Iterator[torch.device]:
    """Yield the best device, with gradients, a fixed seed and our thread cap, and then restore the caller's state.

    Only that device is touched. A bare `fork_rng` starts every GPU, and `torch.manual_seed` seeds them all.
    """
    accelerator, threads = torch.accelerator.current_accelerator(check_available=True), torch.get_num_threads()
    device = accelerator or torch.device("cpu")
    indices = [torch.accelerator.current_device_index()] if accelerator else []
    with (
        torch.random.fork_rng(indices, device_type=device.type),
        torch.inference_mode(False),
        torch.enable_grad(),
        torch.autocast(device.type, enabled=False),
    ):
        torch.default_generator.manual_seed(0)
        if accelerator:
            torch.get_device_module(accelerator).manual_seed(0)
        torch.set_num_threads(thread_count())
        try:
            yield device
        finally:
            torch.set_num_threads(threads)


def _passages(stream: np.ndarray, start: int, passes: int) -> np.ndarray:
    """Give the start of each passage, in the order of reading. Like a user's text, it starts with a line."""
    random, lines = np.random.default_rng(0), np.flatnonzero(stream == start)
    found = []
    for _ in range(passes):
        places = np.arange(random.integers(_PASSAGE), len(stream) - _PASSAGE, _PASSAGE)
        line_starts = lines[np.searchsorted(lines, places, side="right") - 1]
        found.append(random.permutation(np.where(places - line_starts < _PASSAGE, line_starts, places)))
    return np.concatenate(found)


def fit(stream: np.ndarray, counts: np.ndarray, start: int, width: int, units: int, passes: int) -> LanguageModel:
    """Train on a stream of symbols, in which each line opens with `start`. `counts` is how often each occurs."""
    passages = _passages(stream, start, passes)
    rows = int(np.clip(len(stream) // (_WINDOW * _LEAST_STEPS), 1, _MOST_ROWS))
    batches = np.array_split(passages, max(len(passages) // rows, 1))
    step, steps = 0, len(batches) * _PASSAGE // _WINDOW
    with _seeded_session() as device, progress("Training the network", steps) as advance:
        smoothed = torch.tensor(counts + 0.5, dtype=torch.float32, device=device)
        model = LanguageModel(smoothed, width, units, dropout=_DROPOUT * max(math.log2(passes) - 1, 0)).to(device)
        optimiser = _Optimiser(model, decay=min(_DECAY * passes / steps, _MOST_DECAY))
        for batch in batches:
            text = torch.tensor(stream[np.arange(_PASSAGE + 1)[:, None] + batch].astype(np.int64), device=device)
            state = None
            for at in range(0, _PASSAGE, _WINDOW):
                with _half_precision(device):
                    loss, (hidden, cell) = model.loss(text[at : at + _WINDOW + 1], state, smoothed)
                loss.backward()
                step, state = step + 1, (hidden.detach(), cell.detach())
                optimiser.step(min(step / (_WARM_UP * steps), (steps + 1 - step) / steps))
                advance(1)
    return model.cpu().eval()
