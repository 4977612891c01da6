"""A witness: another party's server that cosigns a log only while it grows by appending."""
