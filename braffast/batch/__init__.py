"""Many slides: the descriptor store, workers and Dask, resumable results."""
