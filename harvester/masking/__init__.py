"""SQL text in, the template that may be stored out. It needs no parser, so broken text is masked too."""
