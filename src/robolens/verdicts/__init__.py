"""Verdicts on episodes: where they are kept, and what they leave."""
