"""Files on disk: reading text, tables and pictures, and writing outputs safely."""
