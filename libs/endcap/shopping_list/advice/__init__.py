"""The model's chances as lists, reasons and summaries."""
