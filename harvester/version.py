"""The release. Asking the installed metadata for it would cost each command 40 ms."""

VERSION = "0.2.0"
