"""The exploration job."""
