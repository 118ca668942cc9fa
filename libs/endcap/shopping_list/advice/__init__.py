"""The model's chances as lists, reasons and summaries.

Start at `maker`: it takes its candidates from `choice`, scores them, and hands them to `lists`, `spend` and `reasons`.
"""
