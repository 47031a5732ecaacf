"""The cost model, and the thresholds at which one method gives way to another.

Costs are in nominal cycles of one x86-64 core with 32-byte vectors. They are fixed figures and never timings, so that
the same input takes the same path on a busy machine as on a quiet one. They were set from profiles on Intel Skylake
and AMD Zen 3, and need only be right to within a factor of two: none of them changes what a fit converges to.

Accuracy limits and memory layouts are not costs, and stay beside the code that they protect.
"""

# Threads and memory ---------------------------------------------------------------------------------------------------

# Linear algebra -------------------------------------------------------------------------------------------------------

# Kernel values and prediction -----------------------------------------------------------------------------------------

# The SVM solver -------------------------------------------------------------------------------------------------------

# Ridge regression -----------------------------------------------------------------------------------------------------
