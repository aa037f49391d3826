"""How much input is read before it is refused."""

MB = 1_000_000

MAX_FILE_BYTES = 200 * MB
MAX_ROWS = 2_000_000
MAX_COLUMNS = 16_384
MAX_ROW_LENGTH = 1_000_000
MAX_NESTING = 20
MAX_TITLE_ROWS = 50
MAX_UNPACKED_BYTES = 1000 * MB
# Sheets are streamed. A workbook's other parts, such as its shared strings, are held in memory.
MAX_PART_BYTES = 100 * MB
MAX_ROW_BYTES = 2 * MB
# Real sheets pack about twenty to one.
MAX_ZIP_RATIO = 100

TOO_MANY_ROWS = f"there are more than {MAX_ROWS:,} rows; split the input"
ROW_TOO_LONG = f"the row is longer than {MAX_ROW_LENGTH:,} characters"
TOO_DEEP = f"the value is nested more than {MAX_NESTING} levels deep"
