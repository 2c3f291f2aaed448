"""SetFit, as a script, so that it can run in an environment of its own.

It reads texts and labels, then test texts and labels, as JSON. Its last line is the seconds to fit, and the accuracy.
"""

import json
import sys
import time

from datasets import Dataset
from setfit import SetFitModel, Trainer, TrainingArguments


def main() -> None:
    texts, labels, test, truth = json.load(sys.stdin)
    model = SetFitModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    arguments = TrainingArguments(num_iterations=5, num_epochs=1, save_strategy="no", report_to="none")
    trainer = Trainer(model=model, args=arguments, train_dataset=Dataset.from_dict({"text": texts, "label": labels}))
    start = time.perf_counter()
    trainer.train()
    elapsed = time.perf_counter() - start
    right = sum(answer == label for answer, label in zip(model.predict(test), truth, strict=True))
    print(f"\n{elapsed} {right / len(truth)}")


if __name__ == "__main__":
    main()
