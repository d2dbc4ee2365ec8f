"""From results to what researchers read: summaries, statistics, files, figures and diffs."""
