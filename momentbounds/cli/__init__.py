"""The command line: arguments in, a public call, a result printed."""
