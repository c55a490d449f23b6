"""Analysis of files: input discovery, parallel jobs and output files."""
