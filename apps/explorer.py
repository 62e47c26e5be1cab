"""The explorer, for `panel serve apps/explorer.py --args [DATASET]... [OPTIONS]`."""

import sys

from robolens.cli.explore import served_page

served_page(sys.argv[1:]).servable(title="robolens")
