"""Times the compiled scoring and training programs on a GPU that has JAX and no TensorFlow.

`export` writes them as StableHLO, and `run` runs them. The rates are not TF Serving's.
"""
