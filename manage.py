#!/usr/bin/env python3
import sys
from pathlib import Path

# platform/ is a plain folder, not a package: as a package it would hide the standard library's module.
sys.path.insert(0, str(Path(__file__).resolve().parent / "platform"))

from crowdlink.cli import main

if __name__ == "__main__":
    main()
