"""The formats that datasets are stored in. Code outside this package never imports a format's own modules."""
