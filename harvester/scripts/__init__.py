"""A script in, the plain statements that it runs out. It needs no parser, so broken text works too."""
