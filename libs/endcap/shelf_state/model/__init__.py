"""The model of a shelf. It knows only arrays and frames."""
