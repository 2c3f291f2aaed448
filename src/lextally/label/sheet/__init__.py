"""The label sheet: the file that people edit, and the journal that keeps every answer."""
