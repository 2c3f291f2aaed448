"""Making a grader and its ranker. `pipeline` lists the steps."""
