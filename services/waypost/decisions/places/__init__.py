"""Places: balls in walking distance, and their exits."""
