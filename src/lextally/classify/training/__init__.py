"""Making a classifier. `pipeline` lists the steps."""
