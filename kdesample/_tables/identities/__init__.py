"""Cells that identify someone: how to tell them, and how to make up others of the same form."""
