"""The model that learns relations: a logistic regression over pairs, fitted to examples and answers."""
