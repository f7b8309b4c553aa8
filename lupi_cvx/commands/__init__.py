"""The subcommands that judge a file. Each yields reports, and the last one is printed."""
