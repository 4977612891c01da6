"""One module for each kind of concern. Each opens with its rules and an example."""
