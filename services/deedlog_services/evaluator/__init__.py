"""Scores episodes, certifies the good ones, and finds precedents among those."""
