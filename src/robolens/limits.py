"""Sizes past which input is refused. All lie well above real use; docs/limits.md lists them."""

JSON_BYTES = 64 << 20
JSON_LINES_BYTES = 2 << 30
JSON_DEPTH = 64
FEATURES = 2_000
DIMENSIONS = 16_384
HORIZON = 1_024
QUANTILES = 101
PICTURE_PIXELS = 8_192 * 8_192
ARCHIVE_MEMBER_BYTES = 256 << 20
EPISODE_VALUES = 1 << 28
DECODER_SECONDS = 30
