"""A whole project as one file: gzipped JSON Lines, with a heading, each table's rows in turn, and an end."""
