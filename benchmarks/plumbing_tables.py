"""robolens' terminal table against Rich's, on a ranking of 10 and of 10,000 episodes."""

import sys

from benchmarks.harness import report, side_by_side

ROWS = (
    'header, rows = ["episode", "score", "reason"], [[n, n / 7, "The elbow is stuck."] for n in range({})]\n'
)
OURS = "show_table(header, rows)"
RICH = """
from rich.console import Console
from rich.table import Table
table = Table(*header, box=None)
for row in rows:
    table.add_row(*map(str, row))
Console(markup=False, highlight=False).print(table)
"""

for count in (10, 10_000):
    start = "from robolens.cli.output import show_table\n" + ROWS.format(count)
    ours, rich = side_by_side(*([sys.executable, "-c", start + code] for code in (OURS, RICH)))
    detail = f"{rich.seconds:.2f} s against {ours.seconds:.2f} s"
    report(f"A table of {count:,} rows: Rich's time over ours", rich.seconds / ours.seconds, detail=detail)
