"""Verbs that answer a further question from a published run, without fitting again."""
