"""What a job is, and how one is run, recorded and tracked."""
