"""strace logs: written with -o or -ff, or taken from standard error with the program's output in them."""
