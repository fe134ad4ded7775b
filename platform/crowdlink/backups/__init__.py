"""One file that holds a whole installation, whichever database and storage it uses."""
