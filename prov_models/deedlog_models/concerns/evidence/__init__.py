"""What the checks look for in a run: claims, limits, cut results, newer versions and miscopies."""
