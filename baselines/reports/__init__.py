"""From a folder of runs to a page, figures and tables."""
