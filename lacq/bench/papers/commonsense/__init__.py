"""The method and the baselines of "Learning by Asking Commonsense Questions" (Yang and Zhang)."""
