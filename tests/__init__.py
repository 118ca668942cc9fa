import os

# As on a Spark worker. The models' matrices are small, and threads that wait for a busy core slow them many times over.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
