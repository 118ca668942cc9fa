"""The model: arrays and frames only. Days are counted from 1970-01-01."""
