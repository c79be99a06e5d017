"""The training service, which takes jobs and manages models, and the worker that runs the jobs."""
