"""The instructor's tool for the clusterlab course: build, collect, grade, report."""

__version__ = "3.0.0"
