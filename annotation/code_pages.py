"""The encodings that the upload page offers for a file that is not Unicode."""

import codecs

SAMPLE_BYTES = 48

# By the name of Python's codec.
CODE_PAGES = {
    "cp1252": "Western European (Windows-1252, Latin-1)",
    "mac_roman": "Western European (Mac)",
    "cp850": "Western European (DOS)",
    "cp1250": "Central European (Windows-1250)",
    "iso8859_2": "Central European (Latin-2)",
    "cp1257": "Baltic (Windows-1257)",
    "cp1251": "Cyrillic (Windows-1251)",
    "koi8_r": "Cyrillic (KOI8-R)",
    "cp1253": "Greek (Windows-1253)",
    "cp1254": "Turkish (Windows-1254)",
    "cp1255": "Hebrew (Windows-1255)",
    "cp1256": "Arabic (Windows-1256)",
    "cp1258": "Vietnamese (Windows-1258)",
    "cp874": "Thai (Windows-874)",
    "gb18030": "Simplified Chinese (GBK, GB 18030)",
    "cp950": "Traditional Chinese (Big5)",
    "cp932": "Japanese (Shift JIS)",
    "euc_jp": "Japanese (EUC-JP)",
    "cp949": "Korean (EUC-KR)",
}


def sample_of(data: bytes) -> str:
    """The first bytes, in a form that can be stored as JSON."""
    return data[:SAMPLE_BYTES].hex()


def most_telling(samples: list[str]) -> str:
    """The one with the most bytes on which code pages differ."""
    return max(sorted(samples), key=lambda sample: sum(byte > 127 for byte in bytes.fromhex(sample)))


def reading(sample: str, encoding: str) -> str:
    """What a sample says in an encoding, without a character that was cut in half at its end."""
    return " ".join(codecs.getincrementaldecoder(encoding)("replace").decode(bytes.fromhex(sample)).split())
