"""The parts that pages are built from: text, tables, plots, findings and confirmations."""
