"""Starting lessons, and giving, stating or taking back answers."""
