"""Records in; statistics, tables and plots out. Nothing here imports torch."""
