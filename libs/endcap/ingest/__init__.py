"""Users' files into input tables.

A reader per format gives `Raw` cells, `lake.conform` types them, `batches` checks them, and `loading` stores them.
"""
