"""The integer arithmetic that engines share."""
