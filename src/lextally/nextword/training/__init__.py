"""Making a next-word model. `pipeline` lists the steps."""
