"""The public functions: here paths and frames become named blocks of numbers."""
