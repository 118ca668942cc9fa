"""The models, on arrays and frames. Nothing here knows the engine or the run."""
