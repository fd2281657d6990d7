"""What every other part may import: errors, files, units, and opening a database."""
