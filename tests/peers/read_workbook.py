"""Prints a workbook's first sheet as openpyxl reads it: in JSON, each cell as its type and its value."""

import json
import sys

from openpyxl import load_workbook

sheet = load_workbook(sys.argv[1]).worksheets[0]
print(json.dumps([[[cell.data_type, cell.value] for cell in row] for row in sheet.iter_rows()]))
