"""Users' files into input tables.

A reader per format gives `Raw` cells, `lake.conform` types them, `batches` checks them, `lake.merging` works out what
they change, and `loading` stores them.
"""
