"""Frames, arrays and dicts, and the conversion of any library's column."""
