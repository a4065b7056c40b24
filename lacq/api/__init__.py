"""The public functions: learn, rules, survey, export, predict, explain and report."""
