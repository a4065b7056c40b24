"""What a learner may know, a row per object or pair."""
