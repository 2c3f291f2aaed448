"""The next-word job."""
