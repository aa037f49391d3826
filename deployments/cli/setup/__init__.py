"""The commands `init`, `auth`, `accounts` and `doctor`."""
