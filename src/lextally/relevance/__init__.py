"""The search relevance job."""
