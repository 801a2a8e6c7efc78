"""The series database: readings, power, weather and uploaded files."""
