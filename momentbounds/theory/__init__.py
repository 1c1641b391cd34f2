"""The papers' results at work: the learning bound, chains, derivations, errata and quantities."""
