"""Attribution: who contributed to a result, who answers for it, and whose fault it was."""
