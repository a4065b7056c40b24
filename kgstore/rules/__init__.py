"""The rule type, with its text, English and Cypher forms and its exact evaluation."""
