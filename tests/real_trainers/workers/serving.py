"""The request loop of a worker: a script that runs in a trainer's environment, without robolens."""

import json
import os
import sys
import traceback

import numpy as np


def serve(*functions):
    """Answer each line of JSON on stdin with one on stdout: the trainer's traceback, or null.

    A request names a function, its arguments, and the file for the arrays that the function returns.
    """
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # the trainers print
    by_name = {function.__name__: function for function in functions}
    for line in sys.stdin:
        request = json.loads(line)
        try:
            arrays = by_name[request["function"]](**request["arguments"])
        except Exception:
            print(json.dumps(traceback.format_exc()), file=replies)
        else:
            np.savez(request["result"], **arrays or {})
            print("null", file=replies)


def stacked(samples):
    """A list of `{key: value}` as `{key: [samples, ...]}`."""
    return {key: np.stack([np.asarray(sample[key]) for sample in samples]) for key in samples[0]}
