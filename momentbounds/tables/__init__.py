"""Files, arrays and frames, read as named blocks of numbers."""
