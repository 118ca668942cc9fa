"""The models' results as rows and sentences."""
