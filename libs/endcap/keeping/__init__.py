"""Verbs that keep a warehouse in order: maintain, unpublish and forget."""
