"""Result objects as offline HTML pages."""
