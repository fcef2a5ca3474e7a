"""Importing this spares numba's CUDA simulator its busy wait. On a GPU it does nothing.

The simulator's main thread polls a block's threads without a pause, and takes the GIL from them.
"""

from discover_tf.execute.jit import SIMULATED

if SIMULATED:
    from numba.cuda.simulator.kernel import BlockThread

    def is_alive_after_a_pause(thread, is_alive=BlockThread.is_alive):
        if not thread.syncthreads_blocked:
            thread.join(2e-4)
        return is_alive(thread)

    BlockThread.is_alive = is_alive_after_a_pause
