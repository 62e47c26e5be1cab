"""Run as root, the SVT-AV1 encoder gives its caller real-time priority, and children inherit it.

A browser and its server at that priority can starve each other for ever.
"""

import os


def give_up_real_time():
    if hasattr(os, "sched_getscheduler") and os.sched_getscheduler(0) in (os.SCHED_FIFO, os.SCHED_RR):
        os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))
