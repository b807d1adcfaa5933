"""Mixed traffic, failures and config pushes, for as long as asked."""
