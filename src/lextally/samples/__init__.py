"""Small model-written, model-labelled data sets for the demo and the tests."""

from pathlib import Path

FOLDER = Path(__file__).parent
