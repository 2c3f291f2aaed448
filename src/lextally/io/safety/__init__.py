"""Keeping an output from doing harm: it replaces nothing precious, appears whole, and runs no formula."""
