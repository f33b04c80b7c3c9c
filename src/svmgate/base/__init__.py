"""Errors, files, the cache, threads and units: below everything else."""

# The group of entry points by which other packages add engines.
ENGINE_POINTS = "svmgate.engines"
