"""What the web page does: questions, pictures, corrections and estimates for several people at once."""
