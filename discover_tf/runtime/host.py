"""What is known of the process that this package runs in."""

import os
import sys

# Set by our own commands. In anyone else's process, TensorFlow's settings are left alone.
is_ours = False
# In a sweep's worker, which imports the user's modules.
is_worker = False
# A forked child has TensorFlow's state but none of its threads, so any operation would hang.
forked_from_tensorflow = False


def _after_fork() -> None:
    global forked_from_tensorflow
    eager = sys.modules.get("tensorflow.python.eager.context")
    context = eager and eager.context_safe()
    forked_from_tensorflow = bool(context and context._initialized)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
