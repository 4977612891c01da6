"""Each question across episodes, as a function of the rows."""
