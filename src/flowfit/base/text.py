"""Reading text as editors and shells really save it."""

import codecs


def encoding_of(head: bytes) -> str:
    """UTF-8 unless a byte-order mark, or the zero bytes of UTF-16, say otherwise."""
    if head.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    zeros = tuple(byte == 0 for byte in head[:4])
    unmarked = {(False, True, False, True): "utf-16-le", (True, False, True, False): "utf-16-be"}
    return next((name for pattern, name in unmarked.items() if pattern == zeros), "utf-8-sig")


def decode(content: bytes) -> str:
    """What is not valid Unicode is taken for Windows-1252, as Notepad once saved it."""
    try:
        return content.decode(encoding_of(content))
    except UnicodeDecodeError:
        return content.decode("cp1252", errors="replace")
