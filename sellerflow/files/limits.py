"""How much input is read before it is refused."""

MB = 1_000_000

FILE_BYTES = 200 * MB
ROWS = 2_000_000
COLUMNS = 16_384
ROW_CHARACTERS = 1_000_000
NESTING = 20
TITLE_ROWS = 50
UNPACKED_BYTES = 1000 * MB
# Sheets are streamed. A workbook's other parts, such as its shared strings, are held in memory.
UNPACKED_PART_BYTES = 100 * MB
UNPACKED_ROW_BYTES = 2 * MB
# Real sheets pack about twenty to one.
PACKING_RATIO = 100

TOO_MANY_ROWS = f"there are more than {ROWS:,} rows; split the input"
ROW_TOO_LONG = f"the row is longer than {ROW_CHARACTERS:,} characters"
TOO_DEEP = f"the value is nested more than {NESTING} levels deep"
