"""`sketch`: one pass over tables, here or on a Dask cluster."""
