"""These modules describe the data: its shape, vocabulary, classes, topics and query-document pairs."""
