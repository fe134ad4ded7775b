"""The Python examples of docs/api.md, as they stand there."""

import re
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs" / "api.md"
STUDY, LINKING, LIBRARY = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)
