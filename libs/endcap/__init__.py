"""Endcap."""
