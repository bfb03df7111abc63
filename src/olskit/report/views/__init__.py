"""The numbers behind the plots. Each is a pass whose summary does not grow with the rows."""
