"""Which step gets which inputs, fingerprints, and the artifact store."""
