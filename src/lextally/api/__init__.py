"""The library's public face: scikit-learn estimators that are thin shells over the jobs' plain models."""
