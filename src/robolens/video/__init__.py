"""Video files and pictures: probing, decoding, timing, encoding and copying packets."""
