"""An encoder that embeds each distinct text once, so that folds and seeds do not pay for it again."""

import os
from pathlib import Path

from lextally.learn.embedding_cache import CachedEmbedding
from lextally.learn.encoder import SentenceEncoder

ENCODER = "Xenova/all-MiniLM-L6-v2"


class Memo(CachedEmbedding):
    """Pass it as `encoder=`. Quality sections only. With $LEXTALLY_MEMO set to a folder, it also lasts between runs."""

    def __init__(self, name: str) -> None:
        folder = os.environ.get("LEXTALLY_MEMO")
        super().__init__(SentenceEncoder.open(ENCODER), Path(folder, f"{name}.npz") if folder else None)
